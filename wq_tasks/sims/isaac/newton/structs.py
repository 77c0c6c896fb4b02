"""Filling Warp's structs, which keep a kernel's list of arrays short."""

from typing import Any


def sharing(record: Any, source: Any, **others: Any) -> Any:
    """Give each of the record's fields the source's attribute of that name, or one of `others`."""
    for name in record._cls.vars:
        setattr(record, name, others[name] if name in others else getattr(source, name))
    return record
