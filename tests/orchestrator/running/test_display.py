from pathlib import Path

from orch.running import display
from orch.running.plan import Training
from orch_methods.progress import Progress
from tests.toys import toy_cell

TRAININGS = [Training((toy_cell("simplecil", Path(), seed=seed),), 100) for seed in (1, 2)]


def shown(monkeypatch, capsys, terminal):
    clock = [0]
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(terminal)))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.setattr(display, "monotonic", lambda: clock[0])
    with display.Display(TRAININGS) as screen:
        for clock[0], epoch in ((0, 1), (10, 2)):
            screen.update(TRAININGS[0], Progress(1, 2, epoch, 2, 0.5))
    return capsys.readouterr().err


def test_a_log_gets_plain_lines_with_the_time_left(monkeypatch, capsys):
    text = shown(monkeypatch, capsys, terminal=False)
    assert "\x1b" not in text
    assert text.splitlines()[-1].endswith(
        "[0/2 cells, 0:01:00 left] simplecil toy T=3 seed=1: task 1/2 epoch 2/2 loss 0.500"
    )


def test_a_terminal_gets_a_live_view(monkeypatch, capsys):
    text = shown(monkeypatch, capsys, terminal=True)
    assert all(part in text for part in ("\x1b[", "0/2 cells, 0:01:00 left", "task 1/2 epoch 2/2"))
