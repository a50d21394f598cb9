import torch
from torch.testing import assert_close

from orch_methods.parts.distillation import kd_loss


def test_at_the_teachers_logits_the_loss_is_its_entropy_and_flat():
    student = torch.randn(6, 7, generator=torch.Generator().manual_seed(0), requires_grad=True)
    loss = kd_loss(student, student[:, :4])
    entropy = torch.distributions.Categorical(logits=student[:, :4] / 2).entropy().mean()
    assert_close(loss, entropy)
    assert_close(torch.autograd.grad(loss, student)[0], torch.zeros(6, 7))


def test_new_classes_take_no_gradient():
    student = torch.zeros(3, 5, requires_grad=True)
    kd_loss(student, torch.eye(3)).backward()
    assert student.grad[:, :3].all()
    assert not student.grad[:, 3:].any()
