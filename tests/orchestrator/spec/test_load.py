from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import orch
from orch.spec.load import load_spec
from orch_methods.errors import InputError


def cells(path, profile=None):
    return [member.cell for member in load_spec(path, profile).members]


def ids(path, profile=None):
    return [cell.id for cell in cells(path, profile)]


def test_lists_multiply_and_options_reach_only_their_method(spec):
    found = cells(
        spec("main: {method: [god, simplecil], seed: [1, 2], params: {god: {margin: [0.3, 0.4]}}}")
    )
    margins = [(cell.seed, cell.options.margin) for cell in found if cell.method == "god"]
    assert margins == [(1, 0.3), (1, 0.4), (2, 0.3), (2, 0.4)]
    assert [cell.order_seed for cell in found if cell.method == "simplecil"] == [1, 2]


def test_variants_are_laid_over_their_experiment(spec):
    path = spec("""main:
    method: god
    params: {god: {arcface: false, rank: 4}}
    variants:
      plain:
      full: {increment: 4, params: {all: {arcface: true}}}""")
    found = [
        (grid.variant, cell.options.arcface, cell.options.rank, str(cell.scenario))
        for cell, grid in load_spec(path).members
    ]
    assert found == [("plain", False, 4, "T=2"), ("full", True, 4, "increment=4")]


def test_a_profile_wins_over_the_whole_spec(spec):
    path = spec(
        "main: {method: god, seed: [1, 2], params: {god: {epochs: 40, margin: [0.3, 0.5]}}}",
        """profiles:
  smoke:
    datasets: {toy: {classes: 4}}
    defaults: {seed: 1, params: {all: {epochs: 1}}}
    experiments: {main: {tasks: 1}}""",
    )
    found = [
        (c.seed, c.options.epochs, c.options.margin, c.dataset.classes, c.scenario.tasks)
        for c in cells(path, "smoke")
    ]
    assert found == [(1, 1, 0.3, 4, 1), (1, 1, 0.5, 4, 1)]
    assert len(cells(path)) == 4


def test_a_profiles_stand_in_data_never_shares_a_cell_with_the_real_data(spec):
    path = spec("main: {method: god}", "profiles: {smoke: {datasets: {toy: {path: tiny}}}}")
    assert cells(path, "smoke")[0].dataset.path == path.parent / "tiny"
    assert ids(path, "smoke") != ids(path)


def test_ids_need_no_data_and_ignore_names_and_spelling(spec):
    plain = ids(spec("main: {method: [god, simplecil], params: {god: {lr: 0.001}}}"))
    spelled = """other:
    method: [GOD, SimpleCIL, god]
    seed: [1993, 1993]
    order_seed: 1993
    augment: yes
    params: {GOD: {lr: 1e-3, margin: [0.4, 0.40], epochs: 2.0}}"""
    assert ids(spec(spelled, data=Path("/nowhere"))) == plain


def test_methods_and_benchmarks_go_by_their_papers_names(spec):
    plain = ids(spec("a: {method: [coda_prompt, ds_al], dataset: [cifar100, imagenet-r, cars]}"))
    spelled = "a: {method: [CODA-Prompt, DS-AL], dataset: [CIFAR-100, ImageNet_R, Stanford Cars]}"
    assert ids(spec(spelled)) == plain
    assert len(set(plain)) == 6


def test_a_spelling_never_takes_a_benchmark_for_the_users_own_data(spec):
    def cell(dataset):
        more = "profiles: {p: {datasets: {CUB: {path: mine}, few: {builtin: CUB-200-2011}}}}"
        return cells(spec(f"main: {{method: god, dataset: {dataset}}}", more), "p")[0]

    assert [cell(name).dataset.builtin for name in ("CUB", "cub", "few")] == [None, "cub", "cub"]
    with pytest.raises(InputError, match='unknown dataset "Cub"'):
        cell("Cub")


@pytest.mark.parametrize("name", ["cells", "Sweeps", "mlflow.db", "../up"])
def test_a_specs_folder_cannot_be_one_that_is_not_its_own(name, spec):
    path = spec("main: {method: god}")
    path.write_text(path.read_text().replace("name: toy", f"name: {name}"))
    with pytest.raises(InputError, match=r":1: name: (the results folder needs|should be usable)"):
        load_spec(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spec_saved_on_windows_reads_the_same(encoding, spec):
    path = spec("main: {method: god}  # café")
    expected = ids(path)
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert ids(path) == expected


def test_anchors_and_merges_work(spec):
    found = cells(spec("a: &base {method: god, seed: 5}\n  b: {<<: *base, seed: 6}", "x-note: hi"))
    assert [(cell.method, cell.seed) for cell in found] == [("god", 5), ("god", 6)]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("sed: 1", '15: experiments.main.sed: unknown key "sed"; did you mean "seed"?'),
        ("seed:\n    - 1\n    - one", "17: experiments.main.seed: should be a valid integer"),
        ("seed: 1, 2", "15: experiments.main.seed: should be a valid integer"),
        ("seed:", "15: experiments.main.seed: should be a valid integer; found nothing"),
        ("seed: []", "15: experiments.main.seed: the list is empty"),
        ("tasks: true", "15: experiments.main.tasks: should be a number"),
        ("tasks: 2\n    increment: 2", "15: experiments.main.tasks: give one of"),
        ("method: god", "15: experiments.main.method: duplicate key; it is also on line 14"),
        ("dataset: toys", '15: experiments.main.dataset: unknown dataset "toys"; did you mean'),
        ("params: {god: {}, GOD: {}}", "15: experiments.main.params: one method is here under two"),
        ("params: {gdo: {}}", '15: experiments.main.params.gdo: unknown method "gdo"'),
        (
            "params:\n      god:\n        margn: 1",
            '17: experiments.main.params.god.margn: unknown option "margn"; did you mean "margin"?',
        ),
        ("params: {all: {epoch: 1}}", "15: experiments.main.params.all.epoch: unknown option"),
        ("params: {all: {seed: 1}}", "15: experiments.main.params.all.seed: this is a key of"),
        ("params: {epochs: 1}", "15: experiments.main.params.epochs: options go under"),
        ("params: {god: {lr: .nan}}", "15: experiments.main.params.god.lr: should be a finite"),
        ("params: {god: {ema_alpha: [0.9, 2]}}", "15: experiments.main.params.god.ema_alpha: "),
        ("variants: {a: {task: 1}}", '15: experiments.main.variants.a.task: unknown key "task"'),
        ("\tseed: 1", "15: not valid YAML: a tab"),
        ("seed: [1, 2\n    tasks: 2", "16: not valid YAML"),
        ("seed: !!python/object/apply:os.getpid []", "15: not valid YAML"),
        ("\n  ../up: {method: god}", "16: experiments.../up: should be usable as a file name"),
        ("\ntables: {t: {experiment: mian}}", '16: tables.t.experiment: unknown experiment "mian"'),
        ("\nprofiles: {p: {experiments: {x: }}}", "16: profiles.p.experiments: unknown experiment"),
    ],
)
def test_a_mistake_is_named_with_its_file_line_and_key(lines, message, spec):
    path = spec(f"main:\n    method: god\n    {lines}")
    with pytest.raises(InputError) as raised:
        load_spec(path)
    assert str(raised.value).startswith(f"{path}:{message}")


def test_a_huge_grid_is_refused_before_it_is_expanded(spec):
    axis = list(range(1, 3000))
    with pytest.raises(InputError, match="more than 100,000 cells"):
        load_spec(spec(f"main: {{method: god, seed: {axis}, order_seed: {axis}, tasks: {axis}}}"))


def test_an_alias_bomb_is_refused(spec):
    bomb = ["x-0: &a0 [1]", *(f"x-{n}: &a{n} [{f'*a{n - 1},' * 9}]" for n in range(1, 20))]
    with pytest.raises(InputError, match="aliases expand"):
        load_spec(spec("main: {method: god}", "\n".join(bomb)))


@pytest.mark.parametrize(
    ("more", "message"),
    [("#" * 1_000_000, "1,000,000 bytes at most"), ("x-a: " + "[" * 600, "not valid YAML")],
    ids=["long", "deep"],
)
def test_a_huge_file_is_refused(more, message, spec):
    with pytest.raises(InputError, match=message):
        load_spec(spec("main: {method: god}", more))


@given(
    start=st.integers(0, 330),
    length=st.integers(0, 12),
    text=st.text("a1:,-[]{}&*!#\n ", max_size=4),
)
def test_a_typo_anywhere_gives_cells_or_a_located_error(start, length, text, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "typo.yaml"
    good = Path("specs/quickstart.yaml").read_text().partition("\n")[2]
    path.write_text(good[:start] + text + good[start + length :])
    try:
        outcome = len(cells(path)) > 0
    except InputError as error:
        outcome = str(error).startswith(f"{path}:")
    assert outcome


@pytest.mark.parametrize(
    ("params", "kept"),
    [("", 4000), ("exemplars: 8000", 8000), ("exemplars_per_class: 30", 6000)],
)
def test_the_users_memory_size_wins_over_the_recipes(params, kept, spec):
    path = spec(f"main: {{method: icarl, dataset: imagenet-r, params: {{icarl: {{{params}}}}}}}")
    assert orch.plan(path).cells[0].options.budget(200) == kept


def test_a_chain_of_aliases_past_the_limit_is_refused(spec):
    chain = ["x-0: &a0 [1]", *(f"x-{n}: &a{n} [*a{n - 1}]" for n in range(1, 1500))]
    with pytest.raises(InputError, match="deep"):
        orch.plan(spec("main: {method: god}", "\n".join(chain)))


@pytest.mark.parametrize("digits", [400, 5000])
def test_a_huge_number_is_refused(digits, spec):
    with pytest.raises(InputError, match=r"toy.yaml:13: .*at most"):
        orch.plan(spec(f"main: {{method: god, params: {{god: {{epochs: 1{'0' * digits}}}}}}}"))
