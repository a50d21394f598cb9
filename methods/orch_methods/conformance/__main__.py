"""`python -m orch_methods.conformance METHOD`, for a machine without the orchestrator."""

import sys

from orch_methods.conformance.verdicts import verdicts

if __name__ == "__main__":
    failed = False
    for verdict in verdicts(sys.argv[1]):
        print(verdict, flush=True)
        failed |= verdict.fault is not None
    sys.exit(failed)
