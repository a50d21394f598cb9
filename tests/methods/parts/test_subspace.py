import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from orch_methods.backbones.tuning import Tuning
from orch_methods.backbones.vit import ViT
from orch_methods.parts.subspace import principal_projector, second_moments
from tests.toys import TOY_VIT


@given(st.integers(0, 1000), st.floats(0.05, 0.99))
def test_the_projector_keeps_the_fewest_directions_that_hold_the_energy(seed, energy):
    x = torch.randn(1, 20, 8, generator=torch.Generator().manual_seed(seed))
    (moment,), (projector,) = x.mT @ x, principal_projector(x.mT @ x, energy)
    k = round(projector.trace().item() ** 2)
    assert projector.norm() == pytest.approx(1, abs=1e-5)
    assert_close(k * projector @ projector, k**0.5 * projector)
    shares = torch.linalg.eigvalsh(moment).flip(0) / moment.trace()
    assert shares[: k - 1].sum() < energy <= shares[:k].sum() + 1e-6
    assert_close(k**0.5 * (projector @ moment).trace() / moment.trace(), shares[:k].sum())


def test_moments_are_of_each_attentions_input_over_all_batches():
    vit, images = ViT(TOY_VIT, 32), torch.rand(5, 3, 32, 32)
    for number, moment in enumerate(second_moments(vit, [Tuning()] * 6, images.split(3))):
        x = vit.blocks[number].norm1(vit.tokens(images, stop=number)).flatten(0, 1)
        assert_close(moment, x.T @ x, atol=1e-3, rtol=0)
