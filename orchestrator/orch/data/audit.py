"""Decoding every image of a dataset, to find the broken ones and the repeated ones."""

import hashlib
from collections import defaultdict

from orch_methods.data.pixels import decode, each
from orch_methods.data.sources.dataset import Dataset
from orch_methods.data.sources.example import Example

PAIRS_NAMED = 3


def audit(dataset: Dataset) -> list[str]:
    """Warnings. Published benchmarks have repeated images, so those are not an error."""
    examples, train = dataset.train.examples + dataset.test.examples, len(dataset.train.examples)
    rows = defaultdict(list)
    for row, fingerprint in enumerate(each(_fingerprint, examples)):
        rows[fingerprint].append(row)
    leaks = [(same[0], row) for same in rows.values() for row in same if same[0] < train <= row]
    conflicts = [
        (first, others[0])
        for first, *rest in rows.values()
        if (others := [row for row in rest if examples[row].label != examples[first].label])
    ]
    warnings = list(dataset.warnings)
    for what, pairs in (
        ("test images that are also training images", leaks),
        ("images that are in more than one class", conflicts),
    ):
        named = [f"\n  {examples[a].name} = {examples[b].name}" for a, b in pairs[:PAIRS_NAMED]]
        if pairs:
            warnings.append(f"{what}: {len(pairs):,}{''.join(named)}")
    return warnings


def _fingerprint(example: Example) -> tuple[tuple[int, ...], bytes]:
    pixels = decode(example)
    return pixels.shape, hashlib.sha256(pixels.tobytes()).digest()
