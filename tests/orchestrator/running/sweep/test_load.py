import re
from pathlib import Path

import pytest

from orch import InputError, sweep
from orch.results.sweeps import Trial
from orch.running.sweep.draws import planned
from orch.running.sweep.load import load_sweep
from orch.running.sweep.winner import winner_spec
from orch.spec.load import load_spec

BUNDLED = Path(__file__).parents[4] / "specs" / "sweep_god.yaml"
RANDOM = "search: random\n  samples: 3"
TWO = "margin: [0.3, 0.4]"


@pytest.mark.parametrize(
    ("options", "more", "message"),
    [
        ("margn: [0.3, 0.4]", "", ':12: sweep.params.all.margn: unknown option "margn"; did you'),
        ("margin: 0.3", "", ":12: sweep.params: nothing to search"),
        ("margin: [0.3, 4]", "", ":12: sweep.params.all.margin: should be less than"),
        ("margin: {uniform: [0.3, 4]}", RANDOM, ":12: sweep.params.all.margin: should be less"),
        ("margin: {uniform: [0.3, 0.5]}", "", ":12: sweep.params.all.margin: a grid needs a list"),
        ("margin: {uniform: [0.5, 0.3]}", RANDOM, "a range is [lowest, highest]"),
        ("margin: {uniform: [0, 1], step: 0.3}", RANDOM, "steps of 0.3 from 0 miss 1"),
        ("margin: {log_uniform: [0.1, 1]}", RANDOM, 'did you mean "loguniform"?'),
        ("margin: {loguniform: [0, 1]}", RANDOM, "margin.loguniform: should be greater than 0"),
        ("margin: {}", RANDOM, "give one of uniform and loguniform"),
        ("rank: {uniform: [1.5, 4]}", RANDOM, "rank: this option takes whole numbers"),
        ("arcface: {uniform: [0, 1]}", RANDOM, "arcface: only a number has a range"),
        ("shared_layers: {uniform: [1, 9]}", "search: optuna\n  samples: 3", ":12: sweep.params"),
        (TWO, "search: optuna", ":13: sweep.search: also give samples"),
        (TWO, "samples: 3", ":13: sweep.samples: a grid tries everything"),
        (TWO, "serch: grid", ':13: sweep.serch: unknown key "serch"; did you mean "search"?'),
        (TWO, "metric: avrage", ':13: sweep.metric: unknown metric "avrage"; did you mean'),
        (TWO, "readout: ncm", ':13: sweep.readout: unknown readout "ncm"'),
        (TWO, "tasks: [2, 4]", ":13: sweep.tasks: give one value"),
        (TWO, "tasks: 9", ":13: sweep.tasks: "),
        (TWO, "reduction: 2", ":13: sweep.reduction: this needs `asha: true`"),
        (TWO, "asha: true\n  grace_tasks: 3", ":14: sweep.grace_tasks: with 3 tasks"),
        (TWO, "asha: true\n  metric: forgetting", ":14: sweep.metric: one task gives none"),
        (f"rank: {[*range(1, 200)]}, top_k: {[*range(1, 99)]}", "", "are more than 10,000"),
    ],
)
def test_a_fault_is_located_before_anything_is_written(options, more, message, sweep_file, results):
    with pytest.raises(InputError, match=re.escape(message)):
        sweep(sweep_file(options, more), results=results, in_process=True)
    assert not results.exists()


def test_a_sweep_has_one_method(sweep_file):
    with pytest.raises(InputError, match=r":11: sweep\.method: a sweep has one method"):
        load_sweep(sweep_file(TWO, method="[god, finetune]"))


def test_an_ordinary_spec_is_sent_to_orch_run(spec):
    with pytest.raises(InputError, match=r":12: experiments: these are for `orch run`"):
        load_sweep(spec("main: {method: god}"))


def test_a_sweep_is_sent_to_orch_sweep(sweep_file):
    with pytest.raises(InputError, match=r":10: sweep: a file with this key is for `orch sweep`"):
        load_spec(sweep_file(TWO))


@pytest.mark.parametrize("profile", [None, "smoke"])
def test_the_bundled_sweep_searches_width_margin_and_alpha(profile):
    loaded = load_sweep(BUNDLED, profile)
    assert {*loaded.space.drawn} == {"projection_dim", "margin"}
    assert {*loaded.space.crossed} == {"ema_alpha"}
    cells = [cell for cell, _ in loaded.as_spec(loaded.space.corners()).members]
    assert all(cell.dataset.validation for cell in cells)


def test_the_winners_spec_has_the_trials_cells_but_for_the_test_images(sweep_file, tmp_path):
    options = "lr: {loguniform: [1e-6, 1e-5]}, drops: [[0.5, 0.7], []], epochs: [1, 2]"
    more = "search: random\n  samples: 8\n  seed: [1, 2]\n  increment: 4\n  resources: {cpus: 1}"
    more += "\n  dataset: TOY"
    loaded = load_sweep(sweep_file(options, more, method="lwf"))
    draws = planned(loaded.space, loaded.strategy)
    assert {len(draw["drops"]) for draw in draws} == {0, 2}
    path = tmp_path / "elsewhere" / "best.yaml"
    path.parent.mkdir()
    for draw in draws:
        trial = Trial(number=1, options=draw, state="finished", tasks_done=2, score=1, results={})
        path.write_text(winner_spec(loaded, trial))
        for (best, _), tried in zip(load_spec(path).members, loaded.cells(draw), strict=True):
            assert best.dataset == tried.dataset.model_copy(update={"validation": None})
            assert (best.settings, best.options) == (tried.settings, tried.options)
            assert best.resources == tried.resources
