"""Reads a model's XML, and refuses what would hang or crash MuJoCo, which follows any nesting."""

import re
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from wq_common.errors import WqError, blaming

MOST_BODIES = 1000
MOST_LEVELS = 200
_MOST_BYTES = 2**27
_MOST_ELEMENTS = 100_000
_MOST_FILES = 500
_MOST_NESTED_FILES = 32
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
_TEMPLATE = "it is a template; `xacro` turns it into a URDF"


def read_xml(path: Path) -> Element:
    """Return a file's root. Written out again, each element is on its own line of the file."""
    if not path.is_file():
        raise WqError("the file is missing")
    if path.stat().st_size > _MOST_BYTES:
        raise WqError(f"it is larger than {_MOST_BYTES >> 20} MB")
    # Without namespaces, as MuJoCo and ROS read it: Gazebo's prefixes are seldom declared.
    parser, builder = expat.ParserCreate(), TreeBuilder()
    line, level, elements = 1, 0, count(1)

    def add_text(text: str) -> None:
        nonlocal line
        line += text.count("\n")
        builder.data(text)

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal level
        level += 1
        if level > MOST_LEVELS or next(elements) > _MOST_ELEMENTS:
            raise WqError(f"it has more than {MOST_LEVELS} levels or {_MOST_ELEMENTS:,} elements")
        add_text("\n" * (parser.CurrentLineNumber - line))
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal level
        level -= 1
        builder.end(tag)

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = add_text
    try:
        # Both also let a comment hold what XML forbids, such as a rule of dashes.
        data = _COMMENT.sub(lambda found: b"\n" * found[0].count(b"\n"), path.read_bytes())
        parser.Parse(data.lstrip() if data.lstrip().startswith(b"<?") else data, True)
    except OSError as error:
        raise WqError(f"it cannot be read: {error.strerror}") from None
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise WqError(f"it is not well-formed XML: {error}") from None
    return builder.close()


def read_document(path: Path) -> Element:
    """Return the root of an MJCF or URDF that is safe to give to MuJoCo, with all it includes."""
    if path.suffix.lower() == ".xacro":
        raise WqError(_TEMPLATE)
    root = read_xml(path)
    if root.tag not in ("mujoco", "robot"):
        raise WqError(f"it is neither MJCF nor URDF, as it starts with <{root.tag}>")
    _Walk().through(_Part(root, (path.resolve(),), path.parent))
    return root


@dataclass(frozen=True)
class _Part:
    """An element, and the files that lead to it.

    `folder` is that of its model's first file, and `models` are those that its model can attach.
    """

    element: Element
    files: tuple[Path, ...]
    folder: Path
    models: dict[str, "_Part"] = field(default_factory=dict)


class _Walk:
    """Counts what MuJoCo would build, through included files, attached models and repeats."""

    def __init__(self) -> None:
        self._files = self._bodies = self._elements = 0

    def through(self, part: _Part, level: int = 0, copies: int = 1) -> None:
        # MuJoCo reads assets first, wherever they stand.
        for element in sorted(part.element, key=lambda each: each.tag == "worldbody"):
            tag, inner = element.tag, replace(part, element=element)
            self._bodies += copies * (tag == "body")
            self._elements += copies
            if level > MOST_LEVELS or self._bodies > MOST_BODIES or self._elements > _MOST_ELEMENTS:
                raise WqError(
                    f"it has more than {MOST_LEVELS} levels, {MOST_BODIES:,} bodies or "
                    f"{_MOST_ELEMENTS:,} elements"
                )
            _require_plain(element)
            if tag in ("include", "model") and "file" in element.attrib:
                inner = self._follow(element.attrib["file"], part)
            if tag == "model":
                inner = replace(inner, folder=inner.files[-1].parent, models={})
                part.models[element.get("name") or inner.element.get("model", "")] = inner
            if tag == "attach":
                inner = part.models.get(element.get("model", ""), inner)
            repeats = element.get("count", "").strip().lstrip("+0")[:9]
            times = int(repeats) if tag == "replicate" and repeats.isdecimal() else 1
            self.through(inner, level + 1, copies * times)

    def _follow(self, name: str, part: _Part) -> _Part:
        self._files += 1
        if len(part.files) > _MOST_NESTED_FILES or self._files > _MOST_FILES:
            raise WqError(
                f"it includes more than {_MOST_FILES} files, or nests them more than "
                f"{_MOST_NESTED_FILES} deep"
            )
        places = [where / name.replace("\\", "/") for where in (part.folder, part.files[-1].parent)]
        file = next(filter(Path.is_file, places), places[0]).resolve()
        with blaming(name):
            if file in part.files:
                raise WqError("it includes itself")
            return replace(part, element=read_xml(file), files=(*part.files, file))


def _require_plain(element: Element) -> None:
    tag, values = element.tag, element.attrib.values()
    if tag.startswith("xacro:") or tag == "macro" or any("${" in value for value in values):
        raise WqError(_TEMPLATE)
    if tag in ("flex", "flexcomp", "composite"):
        raise WqError(f"its <{tag}> is a soft body, and only rigid ones are supported")
    if any(re.search(r"(?i)(?<!\S)[+-]?nan(?!\S)", value) for value in values):
        raise WqError(f"a value of one of its <{tag}> is not a number")
