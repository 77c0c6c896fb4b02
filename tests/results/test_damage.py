"""Parts that are lost or damaged are named by every command, and played again."""

import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wq_lab
from tests.small_runs import evaluate, old_sweep, scores, write_policy
from tests.support import table, wq
from wq_lab import WqError
from wq_results.store.run import DamagedPartError, Run, read_part


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """Two policies, with two parts of episodes each."""
    folder = tmp_path_factory.mktemp("whole")
    files = [write_policy(folder / "slow.onnx", 0.1), write_policy(folder / "fast.onnx", 1)]
    evaluate(folder, files, 2)
    return files, evaluate(folder, files, 5)


@pytest.fixture
def run(whole, tmp_path):
    return Run.open(shutil.copytree(whole[1].out, tmp_path / "run"))


def zero_the_scores(part):
    file = pq.ParquetFile(part)
    column = file.metadata.row_group(0).column(file.schema.names.index("score"))
    data, end = bytearray(part.read_bytes()), column.data_page_offset
    data[end - 16 : end] = bytes(16)
    part.write_bytes(data)


def cut_short(part):
    part.write_bytes(part.read_bytes()[:-20])


def assert_named(run, text):
    bundle = run.root.parent / "bundle"
    for command in (wq_lab.rank, wq_lab.report, wq_lab.replay, lambda r: wq_lab.export(r, bundle)):
        with pytest.raises(WqError, match="the run is damaged") as refusal:
            command(run.root)
        assert text in str(refusal.value)
        assert "\n" not in str(refusal.value)
    status = wq_lab.status(run.root)
    assert (status.state, status.winner) == ("damaged", None)
    assert text in status.damage[0]


@pytest.mark.parametrize("again", ["the same command", "another policy's"])
@pytest.mark.parametrize(
    ("dataset", "harm"),
    [
        ("episodes", zero_the_scores),
        ("episodes", cut_short),
        ("episodes", Path.unlink),
        ("policies", cut_short),
        ("policies", Path.unlink),
    ],
)
def test_damage_is_named_and_evaluating_again_repairs_it(whole, run, dataset, harm, again):
    files, before = whole
    winner = before.ranking[0]
    harm(part := run.parts(dataset, winner.policy_id)[0])
    assert_named(run, part.name)
    given = [f for f in files if again == "the same command" or f.stem != winner.policy_name]
    assert scores(evaluate(run.root.parent, given, 5).ranking) == scores(before.ranking)
    assert len(table(run.root, "episodes")) == 20
    assert wq_lab.status(run.root).state == "finished"


def test_a_loss_is_seen_after_a_command_that_was_killed(whole, run):
    (run.root / "status/command.json").write_text("{}")
    winner = whole[1].ranking[0]
    run.parts("episodes", winner.policy_id)[0].unlink()
    assert_named(run, f"lacks episodes of {winner.policy_name}")
    done = wq("status", run.root)
    assert (done.returncode, winner.policy_id in done.stdout) == (1, True)


def test_a_policy_that_cannot_be_played_again_is_set_apart(whole, run, caplog):
    files, before = whole
    lost, kept = before.ranking
    run.parts("episodes", lost.policy_id)[0].unlink()
    run.onnx_file(lost.policy_id).write_bytes(b"broken")
    given = [file for file in files if file.stem == kept.policy_name]
    first, last = evaluate(run.root.parent, given, 5).ranking
    assert (first.policy_id, first.episodes, last.dropped) == (kept.policy_id, 10, True)
    assert f"{lost.policy_name} cannot be played again" in caplog.text


@settings(max_examples=300)
@given(st.integers(0, 999), st.binary(min_size=1, max_size=16) | st.just(bytes(16)))
def test_no_change_to_a_page_goes_unseen(whole, tmp_path_factory, place, noise):
    part = Run.open(whole[1].out).parts("episodes")[0]
    data = bytearray(part.read_bytes())
    start = place * (len(data) - pq.read_metadata(part).serialized_size - 24) // 1000
    data[start : start + len(noise)] = noise
    copy = tmp_path_factory.getbasetemp() / "episodes" / part.name
    copy.parent.mkdir(exist_ok=True)
    copy.write_bytes(data)
    try:
        read = read_part(copy)
    except DamagedPartError:
        return
    assert read.equals(read_part(part))


@pytest.mark.parametrize("dataset", ["episodes", "policies", "trials"])
def test_a_sweep_with_no_checksums_or_list_opens_and_its_losses_are_named(tmp_path, dataset):
    run = old_sweep(tmp_path)
    winner = wq_lab.rank(run.root)[0]
    owner = winner.trial_id if dataset == "trials" else winner.policy_id
    run.parts(dataset, owner)[0].unlink()
    assert_named(run, f"{dataset}/{owner}")


def test_what_macos_leaves_beside_parts_is_no_part(whole, run):
    for dataset in ("episodes", "policies"):
        for part in run.parts(dataset):
            part.with_name(f"._{part.name}").write_bytes(b"\0\5\26\7Mac OS X")
    assert (
        wq_lab.rank(run.root) == evaluate(run.root.parent, whole[0], 5).ranking == whole[1].ranking
    )
