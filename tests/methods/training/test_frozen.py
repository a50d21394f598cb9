from torch.testing import assert_close

from orch_methods import cache
from orch_methods.conformance.toy import run
from orch_methods.data import images
from orch_methods.training import frozen
from tests.toys import DEVICE, toy_cell


def test_outputs_that_stay_on_the_device_need_no_disk_and_give_the_same_scores(data, monkeypatch):
    cell = toy_cell("god", data, augment=False)
    monkeypatch.setattr(images, "MOST_IMAGES", 5)
    monkeypatch.setattr(frozen, "has_room", lambda *_: False)
    expected = run(cell, device=DEVICE).scores()
    monkeypatch.setattr(frozen, "has_room", lambda *_: True)
    monkeypatch.delattr(cache, "scratch")
    assert_close(run(cell, device=DEVICE).scores(), expected)
