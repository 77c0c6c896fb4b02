"""What commands write and print: whose files they replace, which policy they take, and its name."""

import os
import shutil

import pytest

import wq_lab
from tests.small_runs import SUITE, evaluate, old_sweep, scores, write_policy
from tests.support import VELOCITY, table, wq, write_suite
from wq_evaluators.policies.load import load_policy
from wq_evaluators.replay.episode import rerun
from wq_lab import WqError
from wq_results.ranking.confirmation import Contender, record_confirmation
from wq_results.store.outputs import DRAFT, FIGURE, REPLAY, REPORT, TRACE


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    return evaluate(folder, [write_policy(folder / f"{n}.onnx", n) for n in (0, 1, -1)])


@pytest.mark.parametrize("kind", [REPORT, FIGURE, REPLAY, TRACE, DRAFT], ids=lambda kind: kind.name)
@pytest.mark.parametrize(
    "content",
    [b"<!doctype html><title>Mine</title>", b"\0\0\0 ftypisom Lavf", b"PK\3\4", b"\x89PNG"],
)
def test_no_output_replaces_a_file_of_another_kind(tmp_path, kind, content):
    (mine := tmp_path / "mine").write_bytes(content)
    (link := tmp_path / "link").symlink_to(mine)
    for path in (mine, link, tmp_path):
        with pytest.raises(WqError, match="already exists"):
            kind.write(path, b"new")
    assert link.read_bytes() == mine.read_bytes() == content


@pytest.mark.parametrize(("command", "name"), [(wq_lab.report, "a.html"), (wq_lab.replay, "a.mp4")])
def test_a_command_replaces_its_own_output_and_nothing_else(result, tmp_path, command, name):
    for _ in range(2):
        command(result.out, out=tmp_path / name)
    assert (tmp_path / name).stat().st_size > 1000
    weights = write_policy(tmp_path / name, 1).read_bytes()
    with pytest.raises(WqError, match=f"{name} already exists"):
        command(result.out, out=tmp_path / name)
    assert (tmp_path / name).read_bytes() == weights
    with pytest.raises(WqError, match="inside a run's episodes"):
        command(result.out, out=result.out / "episodes" / name)


def assert_one_winner(run, policy_id, folder):
    bundle = wq_lab.export(run, folder / "bundle")
    assert load_policy(bundle / "policy.onnx", VELOCITY.contract).id == policy_id
    assert wq_lab.status(run).winner_id == policy_id
    assert rerun(run, None, None, None).row["policy_id"] == policy_id
    (again,) = evaluate(folder, run, out="again").ranking
    assert (again.policy_id, again.policy_name) == (policy_id, "run")


def test_every_command_takes_an_evaluation_for_its_first_policy(result, tmp_path):
    assert_one_winner(result.out, result.ranking[0].policy_id, tmp_path)


def test_every_command_takes_an_interrupted_sweep_for_its_best_so_far(tmp_path):
    run = old_sweep(tmp_path)
    best = load_policy(run.winner, VELOCITY.contract).id
    shutil.rmtree(run.winner.parent)
    run.write_note("command", pid=1)
    assert wq_lab.status(run.root).state == "interrupted"
    assert_one_winner(run.root, best, tmp_path)


def test_every_command_takes_a_confirmed_sweep_for_its_confirmed_policy(tmp_path):
    run, inner = old_sweep(tmp_path), "confirm/a/judged"
    file = write_policy(tmp_path / "default.0.onnx", 1)
    (confirmed,) = evaluate(tmp_path, file, out=f"run/{inner}").ranking
    record_confirmation(run, inner, [Contender("default", {"default.0": confirmed.policy_id})])
    assert_one_winner(run.root, confirmed.policy_id, tmp_path)
    assert f"confirmed default.0 ({confirmed.policy_id})" in wq("rank", run.root).stdout


@pytest.mark.parametrize("link", [False, True])
def test_a_retrained_file_takes_its_name_and_the_earlier_weights_are_old(tmp_path, link):
    file = tmp_path / "walk.onnx"

    def train(speed):
        file.unlink(missing_ok=True)
        weights = write_policy(tmp_path / f"{speed}.onnx", speed)
        file.symlink_to(weights) if link else weights.rename(file)
        names = {each.policy_id: each.policy_name for each in evaluate(tmp_path, file).ranking}
        rows = table(tmp_path / "run", "episodes")
        assert set(zip(rows.policy_id, rows.policy_name, strict=True)) == names.items()
        return load_policy(file, VELOCITY.contract).id, names

    first, _ = train(0)
    second, names = train(1)
    assert names == {second: "walk", first: f"walk#{first[:6]} (old)"}
    assert train(0)[1] == {first: "walk", second: f"walk#{second[:6]} (old)"}


def test_another_file_of_the_same_name_makes_nothing_old(tmp_path):
    evaluate(tmp_path, write_policy(tmp_path / "a/walk.onnx", 0))
    other = write_policy(tmp_path / "b/walk.onnx", 1)
    suffix = load_policy(other, VELOCITY.contract).id[:6]
    assert scores(evaluate(tmp_path, other).ranking).keys() == {"walk", f"walk#{suffix}"}


def test_odd_names_work_in_an_ascii_locale_and_never_steer_the_terminal(tmp_path):
    odd = os.fsdecode(b"\x1b[2J caf\xe9 \xc3\xa9")
    write_policy(tmp_path / "in" / f"{odd}.onnx", 1)
    (tmp_path / "in" / f"{odd} bad.onnx").write_bytes(b"bad")
    suite = write_suite(
        tmp_path, SUITE.replace("scenarios", "ladders: {friction: [0.5]}\nscenarios")
    )
    run, env = tmp_path / odd, os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}
    options = ["--task", VELOCITY.name, "--suite", suite, "--episodes", 1, "--out", run]
    for code, *arguments in (
        (1, "evaluate", tmp_path / "in", *options),
        (0, "rank", run, "--format=csv"),
        (0, "status", run),
        (0, "report", run),
        (0, "replay", run),
        (1, "replay", run, "--policy=nobody"),
        (0, "export", run, "--out", tmp_path / f"{odd} bundle"),
    ):
        done = wq(*arguments, env=env)
        said = done.stdout + done.stderr
        assert (done.returncode, "Traceback" in said, "\x1b" in said) == (code, False, False), said
        assert r"\x1b[2J caf" in said
