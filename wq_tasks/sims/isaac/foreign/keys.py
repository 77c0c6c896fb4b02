"""Dotted keys into Isaac Lab's configuration objects.

Isaac Lab's own overrides create a key that does not exist, so a slip would train the defaults.
"""

from collections.abc import Iterator, Mapping
from dataclasses import MISSING
from typing import Any

from wq_common.errors import WqError, unknown

_SCALARS = (bool, int, float, str, type(None))


def is_value(node: Any) -> bool:
    """Whether this is plain data that an override can replace, and not a section."""
    return all(map(is_value, node)) if isinstance(node, list | tuple) else type(node) in _SCALARS


def leaves(node: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield every key that holds a value."""
    for name, child in children_of(node).items():
        if is_value(child):
            yield prefix + name, child
        else:
            yield from leaves(child, f"{prefix}{name}.")


def lookup(root: Mapping[str, Any], key: str) -> tuple[Any, str]:
    """Return what a key holds, and the annotation of the field that it lies in, if any."""
    node, annotation = root, ""
    for name in _path(root, key):
        if not isinstance(node, list | tuple):
            field = getattr(node, "__dataclass_fields__", {}).get(name)
            annotation = str(field.type) if field else ""
        node = children_of(node)[name]
    return node, annotation


def override(root: Mapping[str, Any], key: str, value: Any) -> None:
    """Replace a value. A section, such as a term, is kept by true and removed by false."""
    held, _ = lookup(root, key)
    if not is_value(held):
        value = held if value else None
    elif isinstance(held, list) and value is not None:
        value = list(value)
    _put(root, _path(root, key), value)


def children_of(node: Any) -> dict[str, Any]:
    if isinstance(node, list | tuple):
        node = dict(enumerate(node))
    elif not isinstance(node, Mapping):
        node = {} if callable(node) else getattr(node, "__dict__", {})
    return {str(k): v for k, v in node.items() if v is not MISSING and not str(k).startswith("_")}


def _path(root: Mapping[str, Any], key: str) -> list[str]:
    """Split a key into names, which may themselves hold dots, as joint patterns do."""
    path: list[str] = []
    node, rest = root, f"{key}."
    while rest:
        children, above = children_of(node), "".join(f"{name}." for name in path)
        if not (fitting := [name for name in children if rest.startswith(f"{name}.")]):
            if not children:
                raise WqError(f"unknown key {key!r}; {above[:-1]} is {node!r}")
            wrong = unknown("name", rest.partition(".")[0], children)
            raise WqError(f"unknown key {key!r}: in {above[:-1] or 'a key'}, {wrong}")
        path.append(name := max(fitting, key=len))
        node, rest = children[name], rest.removeprefix(f"{name}.")
    return path


def _put(node: Any, path: list[str], value: Any) -> Any:
    """Return the node with the value in it, which is a new node only if that is a sequence."""
    if not path:
        return value
    name, *rest = path
    child = _put(children_of(node)[name], rest, value)
    if isinstance(node, list | tuple):
        return type(node)([*node[: int(name)], child, *node[int(name) + 1 :]])
    if isinstance(node, dict):
        node[next(key for key in node if str(key) == name)] = child
    else:
        setattr(node, name, child)
    return node
