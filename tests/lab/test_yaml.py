"""The YAML reader agrees with ruamel's own loader, and refuses what would keep it busy."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from wq_common.config import read_yaml
from wq_common.errors import WqError
from wq_common.yaml_reader import parse_yaml

# Past this, a file goes to the other parser.
PADDING = "# " + "x" * 20_000 + "\n"
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text("a1 .:-é")
)
VALUES = st.recursive(SCALARS, lambda v: st.lists(v) | st.dictionaries(st.text("ab"), v))
both_parsers = pytest.mark.parametrize("padding", ["", PADDING], ids=["small", "large"])


@both_parsers
@given(value=VALUES, flow=st.booleans())
def test_any_document_reads_as_ruamel_reads_it(padding, value, flow):
    text = yaml.safe_dump({"key": value, "alias": value}, default_flow_style=flow)
    assert parse_yaml(padding + text) == YAML(typ="safe", pure=True).load(text)


@both_parsers
def test_the_rules_are_those_of_yaml_1_2(padding):
    text = "a: &a {x: 1e-3, y: no, z: 010}\nb: {<<: *a, y: '1'}\nc: !!str 2\n"
    assert parse_yaml(padding + text) == {
        "a": {"x": 0.001, "y": "no", "z": 10},
        "b": {"x": 0.001, "y": "1", "z": 10},
        "c": "2",
    }


def doubling(form):
    lines = (f"a{n}: &a{n} {form.replace('M', str(n - 1))}" for n in range(1, 60))
    return "\n".join(["a0: &a0 {x: 1}", *lines])


BAD = {
    "merges": (doubling("{<<: [*aM, *aM]}"), "more than 100,000 values"),
    "aliases": (doubling("[*aM, *aM]"), "more than 100,000 values"),
    "aliased text": (f"a: &a {'x' * 9000}\nb: [{'*a,' * 2000}]", "more than 100,000 values"),
    "long list": (f"a: [{'1,' * 450_000}]", "more than 25,000 values"),
    "deep": ("a: " + "[" * 200 + "]" * 200, "nested more than 64 levels"),
    "repeated key": ("a: 1\na: 2", "duplicate key"),
    "two documents": ("a: 1\n---\nb: 2", "single document"),
    "unknown alias": ("a: *b", "undefined alias 'b'"),
    "mapping as key": ("? [{a: 1}]\n: 1", "unhashable"),
    "wrong tag": ("a: !!bool 3", "3"),
    "huge number": ("a: " + "9" * 5000, "digits"),
    "too large": ("a: " + "x" * 2**20, "larger than 1 MiB"),
}


@both_parsers
@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_refused_in_one_line(tmp_path, padding, name):
    text, message = BAD[name]
    (path := tmp_path / "bad.yaml").write_text(padding + text)
    with pytest.raises(WqError, match=message) as refusal:
        read_yaml(path)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_large_logged_file_loads_and_its_tags_never_run(tmp_path, encoding):
    term = {"range": (-1.0, 1e-5), "func": json.dumps, "ids": slice(None), "name": "a_joint_name"}
    terms = "".join(yaml.dump({f"term_{n}": term}) for n in range(2500))
    text = f"{terms}x: !!python/object/apply:os.mkdir ['{tmp_path}/made']\n"
    (path := tmp_path / "env.yaml").write_text(text, encoding, newline="\r\n")
    assert len(text) > 400_000
    read = read_yaml(path, logged=True)
    assert read["term_2499"] == term | {
        "range": [-1, 1e-5],
        "func": "json:dumps",
        "ids": [None] * 3,
    }
    assert not (tmp_path / "made").exists()
