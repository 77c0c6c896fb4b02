"""Sweep files, suite files and overrides, good and bad. Nothing here starts Ray."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import wq_lab
from tests.support import VELOCITY, wq, write_suite
from tune_jobs.scheduling.layout import plan_layout
from tune_jobs.search import spec
from tune_jobs.search.samplers.sampler import Search
from tune_jobs.search.space import parse_space
from wq_cluster.actors import Capacity
from wq_evaluators.suites import files
from wq_evaluators.suites.trained import trained_ranges
from wq_lab import WqError
from wq_tasks.catalog import get_task, task_names
from wq_tasks.plugins import named_files

CLEAN = """\
task: WQ-Velocity-v0
set:
  ppo.learning_rate: 0.001
  physics.friction.low: 0.4
space:
  reward.torque: {low: -0.0001, high: -0.00001, log: true}
"""


def load(tmp_path, text, **overrides):
    path = tmp_path / "my sweep.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return spec.load_sweep(path, overrides)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("0.001", "1e-3").replace("-0.0001,", "-1E-4,"),
        CLEAN.replace("0.001", '"0.001"'),
        CLEAN.replace("physics.friction.low: 0.4", "physics: {friction: [0.4, 1.25]}"),
        CLEAN.replace("reward.torque:", "reward:\n    torque:"),
        f"---\n{CLEAN}pruning:\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text):
    assert load(tmp_path, text).identity == load(tmp_path, CLEAN).identity


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("space: {reward.alve: {low: 0, high: 1}}", "did you mean 'reward.alive'"),
        ("set: {ppo.learning_rat: 1}", "did you mean 'ppo.learning_rate'"),
        ("trails: 3", "did you mean 'trials'"),
        ("evaluation: {episode: 3}", "did you mean 'episodes'"),
        ("evaluation: {suite: nomnal}", "did you mean 'nominal'"),
        ("space: {reward.alive: {low: 1, hihg: 2}}", "did you mean 'high'"),
        ("space: {reward.alive: {low: 2, high: 1}}", "reward.alive is inverted"),
        ("set: {physics.friction: [1, 0.5]}", "physics.friction is inverted"),
        ("space: {physics.friction.low: {low: 0.5, high: 2}}", "corner of the search space"),
        ("space: {physics.friction: {low: 0.5, high: 1}}", "sweep its ends"),
        ("space: {reward.alive: {low: 0, high: 1, log: true}}", "cannot reach or cross zero"),
        ("space: {reward.alive: [0, 1]}", "expected {low"),
        ("space: {ppo.epochs: {low: 1, high: 4}}", "only be swept over `choices`"),
        ("space: {physics.restitution.high: {low: 0.1, high: 1}}", "mujoco has no physics.rest"),
        ("sim: newton\nset: {physics.dynamic_friction: 0.5}", "use --sim physx or isaacsim"),
        ("set: {reward.alive: 1}\nspace: {reward.alive: {low: 0, high: 1}}", "both `set` and"),
        ("set: {reward.alive: .nan}", "outside"),
        ("set: {reward.alive: true}", "expected a number"),
        ("set: {ppo.gamma: 1.5}", "outside 0 to 1"),
        ("set: {delay.action_steps: 0.5}", "integer"),
        ("set: {ppo.hidden: []}", "1 to 8 sizes"),
        ("envs: 1\nset: {ppo.minibatches: 99}", "more than the 24 samples"),
        ("trials: 0", "trials: input should be greater than or equal to 1"),
        ("envs: 100000000", "envs: input should be less than"),
        ("trials: 2\ntrials: 3", "duplicate key"),
        ("set: [", "line 2"),
        ("set: !!python/object/apply:os.getcwd []", "constructor for the tag"),
        ("set: &a {x: *a}", "more than 100,000 values"),
        ("sim: mujoco\ndevice: cuda", "runs on the CPU"),
        ("sim: isaacsim", "'isaacsim' extra"),
        ("sim: newtn\ndevice: cpu", "did you mean 'newton'"),
    ],
)
def test_a_bad_sweep_is_refused_with_its_cause_and_leaves_nothing(tmp_path, text, message):
    path = tmp_path / "sweep.yaml"
    path.write_text(f"task: WQ-Velocity-v0\n{text}")
    with pytest.raises(WqError) as caught:
        wq_lab.sweep(path, tmp_path / "out")
    assert message in str(caught.value)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ladders: {paylod: [1]}", "did you mean 'payload'"),
        ("ladders: {action_delay: [30]}", "not a multiple of the 20 ms"),
        ("ladders: {payload: [1, 1]}", "two scenarios are called 'payload_1'"),
        ("ladders: {bumps: [500]}", "outside 0 to 30"),
        ("scenarios: {a: {set: {reward.alive: 1}}}", "a: reward.alive affects training only"),
        ("scenarios: {a: {metrics: [drift]}}", "did you mean 'drift_m'"),
        ("scenarios: {a: {ground: {bumps_cm: 1, slope_deg: 1}}}", "one kind of ground"),
        ("scenarios: {a: {set: {physics.restitution: 0.5}}}", "mujoco has no"),
        ("episodes: 2", "no scenarios"),
        ("episodes: 2000000\nscenarios: {a: }", "1 to 1,000,000 episodes"),
        ("", "expected `key: value`"),
    ],
)
def test_a_bad_suite_is_refused_with_its_cause(published, tmp_path, text, message):
    policy = published / "policies/velocity/policy.onnx"
    with pytest.raises(WqError) as caught:
        wq_lab.evaluate(policy, VELOCITY.name, write_suite(tmp_path, text), tmp_path / "out")
    assert message in str(caught.value)
    assert not (tmp_path / "out").exists()


def test_the_command_line_gives_a_short_message_and_no_traceback(tmp_path):
    done = wq("train", "WQ-Velocity-v0", "--out", tmp_path, "--set", "iteratons=3")
    assert done.returncode == 1
    assert done.stderr == "wq: unknown key 'iteratons'; did you mean 'iterations'?\n"


def test_a_folder_of_other_files_is_refused_and_kept(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(WqError, match="not a wq-lab run"):
        wq_lab.train(VELOCITY.name, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_an_override_pins_a_swept_key(tmp_path):
    sweep = load(tmp_path, CLEAN, **{"reward.torque": -2e-5, "evaluation.episodes": 7, "trials": 3})
    assert (sweep.space, sweep.fixed["reward.torque"]) == ({}, -2e-5)
    assert (sweep.episodes, sweep.trials) == (7, 3)


@pytest.mark.parametrize("name", named_files("sweeps", plugins=False))
def test_every_ready_sweep_loads(name):
    assert spec.load_sweep(name, {}).trials > 1


def test_every_shared_suite_loads_for_every_task():
    for path in files.BUILT_IN.glob("*.yaml"):
        for task in map(get_task, task_names()):
            assert files.load_suite(path.stem, task).scenarios


def test_wq_tasks_lists_tasks_and_keys():
    assert set(task_names()) <= set(wq("tasks").stdout.split())
    assert "physics.restitution.high" in wq("tasks", VELOCITY.name).stdout


def test_trained_ranges_are_in_the_ladders_units():
    settings = VELOCITY.resolve(
        {"delay.action_steps": [0, 2], "physics.com_shift_m": [-0.01, 0.03]}
    )
    ranges = trained_ranges(settings, VELOCITY)
    assert (ranges["action_delay"], ranges["payload"]) == ([0, 40], [-1, 2])
    assert (ranges["com_back"], ranges["bumps"]) == ([-3, 1], [0, 0])


@pytest.mark.parametrize(("share", "met"), [(1, [0.2, 0.5]), (0.1, [0.2, 1]), (0, [1, 1])])
def test_a_trained_range_spans_what_the_environments_draw(share, met):
    settings = VELOCITY.resolve({"physics.friction": [0.2, 0.5], "randomise.share": share})
    assert trained_ranges(settings, VELOCITY)["friction"] == met


@given(st.integers(0, 1000))
def test_proposals_stay_in_the_space_and_can_be_told_again(seed):
    space = parse_space(
        VELOCITY,
        {
            "reward.torque": {"low": -1e-3, "high": -1e-6, "log": True},
            "delay.action_steps.high": {"low": 0, "high": 2},
            "ppo.hidden": {"choices": [[8], [8, 8]]},
        },
    )
    values = Search(space, seed).ask("a")
    assert -1e-3 <= values["reward.torque"] <= -1e-6
    assert VELOCITY.resolve(values).items() >= values.items()
    assert Search(space, seed + 1).ask("a", values) == values


def test_the_search_homes_in_on_good_scores():
    search, tried = Search(parse_space(VELOCITY, {"reward.alive": {"low": 0, "high": 10}}), 0), []
    for number in range(40):
        tried.append(abs(search.ask(str(number))["reward.alive"] - 7))
        search.tell(str(number), [1 - tried[-1] / 10])
    # Blind guesses would miss by 2.5 in the median.
    assert sorted(tried[20:])[10] < 1.5


@pytest.mark.parametrize(
    ("overrides", "capacity", "expected"),
    [
        ({}, Capacity(2, 0), (2, 1, 1)),
        ({}, Capacity(16, 1), (12, 1, 4)),
        ({"sim": "newton", "trials": 64}, Capacity(16, 1), (1, 16, 14)),
        ({"sim": "newton", "trials": 8}, Capacity(16, 2), (2, 4, 13)),
        ({"sim": "newton", "trials": 20}, Capacity(16, 1), (1, 10, 14)),
        ({"sim": "newton", "trials": 64, "ppo.hidden": [1024] * 4}, Capacity(16, 1), (1, 8, 14)),
        ({"sim": "newton"}, Capacity(16, 0), "found no GPU"),
        ({"sim": "newton", "resources.packs": 2}, Capacity(16, 1), "need a GPU each"),
        ({"resources.evaluators": 50}, Capacity(2, 0), "do not fit the cluster's 2 cores"),
    ],
)
def test_the_layout_suits_the_cluster_or_is_refused(tmp_path, overrides, capacity, expected):
    sweep = load(tmp_path, CLEAN, **overrides)
    if isinstance(expected, str):
        with pytest.raises(WqError, match=expected):
            plan_layout(sweep, sweep.trials, capacity)
    else:
        layout = plan_layout(sweep, sweep.trials, capacity)
        assert (layout.packs, layout.slots, layout.judges) == expected
