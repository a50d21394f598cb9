"""A stable hash of values."""

import hashlib
import json


def digest(*values: object) -> str:
    """Sixteen hex digits that depend only on these JSON values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]
