"""A dataset in any layout, as two splits over the same classes."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from methods.data.benchmarks import CUSTOM, HELD_OUT, Benchmark
from methods.data.digits import list_digits
from methods.data.example import TEST_NAMES, TRAIN_NAMES, UNSPLIT, Example, Listing
from methods.data.folder import list_folder
from methods.data.patterns import list_patterns
from methods.data.root import locate
from methods.data.source import Source
from methods.errors import InputError
from methods.hashing import digest, remembered

HELD_OUT_EVERY = 5

ByClass = dict[int | str, list[Example]]


@dataclass(frozen=True, eq=False)
class Split:
    """Images in class order, and within a class in order of file name or row."""

    examples: list[Example]
    labels: list[int]
    """Positions in the dataset's `classes`."""

    @cached_property
    def digest(self) -> str:
        """A hash of the images' bytes and labels, wherever they are stored."""
        files = dict.fromkeys(example.file for example in self.examples if example.file)
        if not files:
            return self._read_digest()
        selection = [example.name for example in self.examples], self.labels
        return remembered(files, selection, self._read_digest)

    def _read_digest(self) -> str:
        images = [hashlib.sha256(example.read()).hexdigest() for example in self.examples]
        return digest(images, self.labels)


@dataclass(frozen=True, eq=False)
class Dataset:
    classes: list[int | str]
    train: Split
    test: Split
    tested_on: str
    """The split that `test` was found as, or that it was held out."""
    split: str
    """A stable name for that, and part of `tested_on`: for a benchmark "official", "pilot", "coda"
    or "custom"; for other data "test split" or the like; or else "held out" or "validation"."""
    fixed_order: bool = False
    """Whether the classes arrive in their own order, whatever the seed."""

    def __str__(self) -> str:
        sizes = f"{len(self.train.labels):,} training and {len(self.test.labels):,} test images"
        return f"{len(self.classes)} classes, {sizes} ({self.tested_on})"

    @property
    def digest(self) -> str:
        return digest(self.train.digest, self.test.digest)


def open_dataset(source: Source) -> Dataset:
    """List the selected images. None is read yet."""
    train, test, split = _train_and_test(_listing(source), bool(source.validation))
    tested_on = "every fifth image held out" if split == HELD_OUT else f"from the {split}"
    if source.benchmark and split != HELD_OUT:
        split = _published_as(source.benchmark, train, test)
        tested_on = f"{split} split"
    if source.validation:
        chosen = {label: examples[: source.train_per_class] for label, examples in train.items()}
        train, test = _hold_out(chosen)
        split, tested_on = "validation", "validation: every fifth training image"
    if len({type(label) for label in (*train, *test)}) > 1:
        raise InputError("some labels are numbers and some are names")
    classes = sorted({*train, *test})
    if len(classes) < (source.classes or 1):
        raise InputError(f"the dataset has only {len(classes)} classes", key="classes")
    classes = classes[: source.classes]
    for name, images in (("training", train), ("test", test)):
        if missing := [f'"{label}"' for label in classes if not images.get(label)]:
            more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
            raise InputError(f"no {name} image of class {', '.join(missing[:5])}{more}")
    return Dataset(
        classes,
        _select(train, classes, source.train_per_class),
        _select(test, classes, source.test_per_class),
        tested_on,
        split,
        fixed_order=bool(source.classes_per_domain),
    )


def _published_as(benchmark: Benchmark, train: ByClass, test: ByClass) -> str:
    sizes = sum(map(len, train.values())), sum(map(len, test.values()))
    return next((name for name, known in benchmark.splits.items() if known == sizes), CUSTOM)


def _listing(source: Source) -> Listing:
    path = locate(source.benchmark) if source.benchmark else source.path
    if path is None:
        return list_patterns() if source.builtin == "patterns" else list_digits()
    if not path.exists():
        raise InputError(f"no such folder: {path}")
    if path.is_file():
        root, files = path.parent, [path]
    else:
        root, files = path, [*path.glob("[!.]*.parquet"), *path.glob("[!.]*/[!.]*.parquet")]
    if files:
        from methods.data.parquet import list_parquet

        return list_parquet(root, files, source)
    for key in ("image_column", "label_column"):
        if getattr(source, key):
            raise InputError(f"{path} holds no Parquet files, so it has no columns", key=key)
    return list_folder(path)


def _train_and_test(listing: Listing, validation: bool) -> tuple[ByClass, ByClass, str]:
    train = next((name for name in TRAIN_NAMES if name in listing), None)
    test = next((name for name in TEST_NAMES if name in listing), None)
    if train and test:
        unseen = {} if validation else _by_class(listing[test]())
        return _by_class(listing[train]()), unseen, f"{test} split"
    if len(listing) > 1:
        found = " and ".join("unnamed files" if name == UNSPLIT else name for name in listing)
        raise InputError(f"found {found}; name the splits train and test")
    (only,) = listing.values()
    return *_hold_out(_by_class(only())), HELD_OUT


def _hold_out(images: ByClass) -> tuple[ByClass, ByClass]:
    """Every fifth image of a class, from its second on, is for testing, whatever the seed."""
    test = {label: examples[1::HELD_OUT_EVERY] for label, examples in images.items()}
    train = {
        label: [example for row, example in enumerate(examples) if row % HELD_OUT_EVERY != 1]
        for label, examples in images.items()
    }
    return train, test


def _by_class(examples: list[Example]) -> ByClass:
    groups = defaultdict(list)
    for example in examples:
        groups[example.label].append(example)
    return groups


def _select(images: ByClass, classes: list[int | str], per_class: int | None) -> Split:
    kept = [images[label][:per_class] for label in classes]
    return Split(
        [example for examples in kept for example in examples],
        [position for position, examples in enumerate(kept) for _ in examples],
    )
