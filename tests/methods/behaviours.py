"""`make behaviours`: vouch that today's code gives each method's stored results, or that it moved.

Without names, it refuses if any pin fails. A named method gets new pins and a new version.
"""

import json
import sys
import tempfile
from pathlib import Path

from orch_methods import identity
from orch_methods.conformance.toy import Toy, write_patterns
from orch_methods.errors import unknown
from orch_methods.registry import BUILT_IN
from tests.methods import pins

NAMES = [*BUILT_IN, identity.TOOLKIT]


def rewrite(moved, data):
    for name in set(moved) - set(NAMES):
        sys.exit(unknown("method", name, NAMES))
    toys = [Toy(*each.split("-"), data) for each in pins.TOYS]
    found = {toy: pins.measure(toy) for toy in toys}
    new = [toy for toy in toys if toy.method in moved or not pins.path_of(toy).exists()]
    if failed := {t.method for t in toys if t not in new and not pins.gap(t, found[t]) <= 1}:
        names = " ".join(sorted({*failed, *moved}))
        sys.exit(f'results moved. If that is meant, run: make behaviours MOVED="{names}"')
    for toy in new:
        lines = (f' "{name}": {json.dumps(values)}' for name, values in found[toy].items())
        pins.path_of(toy).write_text("{\n" + ",\n".join(lines) + "\n}\n")
    old, lines = json.loads(identity.BEHAVIOURS.read_bytes()), []
    for name in NAMES:
        version = old[name]["version"] + (name in moved) if name in old else 1
        entry = {"version": version, "code": identity.behaviour_digest(name)}
        lines.append(f' "{name}": {json.dumps(entry)}')
    identity.BEHAVIOURS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        rewrite(sys.argv[1:], write_patterns(Path(folder)))
