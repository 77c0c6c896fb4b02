"""The two parts of `wq_common` that a bundle needs too."""

import hashlib
import json


class WqError(Exception):
    """A problem the user can fix. The command line prints its message with no traceback."""


def digest(*parts: object) -> str:
    """Return 16 hex digits that identify `parts`: bytes, or anything JSON can hold."""
    total = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        total.update(hashlib.sha256(data).digest())
    return total.hexdigest()[:16]
