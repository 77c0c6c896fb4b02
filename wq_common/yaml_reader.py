"""YAML 1.2, read within limits that no honest file meets."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import yaml as libyaml
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.tag import Tag

from wq_common.errors import WqError

# With aliases expanded, and as spelt out in a file that a person wrote.
_MOST_VALUES, _MOST_WRITTEN = 100_000, 25_000
_MOST_LEVELS = 64
# A long text counts as a value for every so many characters.
_VALUE_CHARACTERS = 100
# ruamel's parser knows all of YAML 1.2, but reads only about 30 kB a second. libyaml's is some
# fifty times faster, and lacks only rare forms, such as `{key:}` with no space.
_MOST_BYTES_FOR_RUAMEL = 2**14
_PYTHON_NAME = "tag:yaml.org,2002:python/name:"
_SHAPES: dict[str, Any] = {
    "ScalarEvent": ScalarNode,
    "SequenceStartEvent": SequenceNode,
    "MappingStartEvent": MappingNode,
}


def parse_yaml(text: str | bytes, *, logged: bool = False) -> Any:
    """Parse YAML 1.2, where `1e-3` is a number and a repeated key is an error.

    In what a trainer `logged`, tags are ignored, but `!!python/name:a.b.f` is the text `a.b:f`.
    """
    reader = YAML(typ="safe", pure=True)
    try:
        small = len(text) <= _MOST_BYTES_FOR_RUAMEL
        events = reader.parse(text) if small else libyaml.parse(text, libyaml.CSafeLoader)
        root = _compose(events, logged)
        return root and reader.constructor.construct_document(root)
    except (MarkedYAMLError, libyaml.MarkedYAMLError) as error:
        raise _at(error.problem_mark, str(error.problem)) from None
    except (YAMLError, libyaml.YAMLError, ValueError, TypeError, LookupError) as error:
        raise WqError(" ".join(str(error).split())) from None


def _compose(events: Iterator[Any], logged: bool) -> Node | None:
    """Build the document's nodes from either parser's events, which have the same names.

    An alias counts as all that it stands for, since merges and readers will expand it.
    """
    resolver = YAML(typ="safe", pure=True).resolver
    anchors: dict[str, tuple[Node, int]] = {}
    # Each collection that is open, with its anchor and the count at its start.
    parents: list[tuple[Node, str | None, int]] = [(SequenceNode(None, []), None, 0)]
    count = written = 0
    for event in events:
        kind, anchor = type(event).__name__, getattr(event, "anchor", None)
        if kind == "AliasEvent":
            if anchor not in anchors:
                raise _at(event.start_mark, f"found undefined alias {anchor!r}")
            node, size = anchors[anchor]
            parents[-1][0].value.append(node)
            count += size
        elif shape := _SHAPES.get(kind):
            tag, text = event.tag, event.value if shape is ScalarNode else ""
            if logged and shape is ScalarNode and (tag or "").startswith(_PYTHON_NAME):
                text = ":".join(tag.removeprefix(_PYTHON_NAME).rsplit(".", 1))
            if logged or tag in (None, "!"):
                plain = shape is ScalarNode and not event.style
                tag = _shared_tag(resolver.resolve(shape, text, (plain, not plain)).suffix)
            node = shape(tag, text if shape is ScalarNode else [], event.start_mark, event.end_mark)
            parents[-1][0].value.append(node)
            parents.append((node, anchor, count))
            count, written = count + 1 + len(text) // _VALUE_CHARACTERS, written + 1
            if anchor:
                # An alias of what is still open has no end.
                anchors[anchor] = node, _MOST_VALUES
        if kind in ("ScalarEvent", "SequenceEndEvent", "MappingEndEvent"):
            node, anchor, start = parents.pop()
            if kind == "MappingEndEvent":
                node.value = list(zip(node.value[::2], node.value[1::2], strict=True))
            if anchor:
                anchors[anchor] = node, count - start
        if count > _MOST_VALUES or (written > _MOST_WRITTEN and not logged):
            most = _MOST_VALUES if count > _MOST_VALUES else _MOST_WRITTEN
            raise WqError(f"it holds more than {most:,} values")
        if len(parents) > _MOST_LEVELS:
            raise _at(event.start_mark, f"it is nested more than {_MOST_LEVELS} levels deep")
    first, *others = parents[0][0].value or [None]
    if others:
        raise _at(others[0].start_mark, "expected a single document, but found another")
    return first  # type: ignore[no-any-return]


@cache
def _shared_tag(name: str) -> Tag:
    """ruamel decodes each new tag, which takes longer than reading the value."""
    return Tag(suffix=name)


def _at(mark: Any, problem: str) -> WqError:
    return WqError(f"line {mark.line + 1}, column {mark.column + 1}: {problem}")
