"""Run folders with made-up episodes whose true statistics are known."""

import json
from contextlib import contextmanager

import numpy as np

from wq_common.files import digest
from wq_common.legend import Legend
from wq_evaluators.suites.metrics import ON_REQUEST
from wq_results.store.run import Run
from wq_tasks.terms.objectives import follow_commands

SETTINGS = {
    "task": "WQ-Velocity-v0",
    "suite": "nominal",
    "suite_id": "suite-1",
    "model_id": "model-1",
    "sim": "mujoco",
    "engine": "mujoco",
}

LADDERS = {
    "action_delay": ("ms", [20, 40, 60, 80, 100]),
    "friction": ("", [0.6, 0.45, 0.3, 0.2, 0.1]),
    "payload": ("kg", [2, 4, 6, 9, 12]),
    "com_shift": ("cm", [1, 2, 4, 6, 8]),
    "motor_strength": ("%", [85, 70, 55, 40, 25]),
    "sensor_delay": ("ms", [20, 40, 60, 80, 100]),
    "noise": ("x", [2, 4, 6, 8, 12]),
    "gyro_bias": ("rad/s", [0.05, 0.1, 0.2, 0.4, 0.8]),
    "push": ("m/s", [0.5, 1, 1.5, 2, 3]),
    "bumps": ("cm", [1, 2, 4, 6, 8]),
    "slope": ("deg", [5, 10, 15, 20, 25]),
    "kerb": ("cm", [1, 2, 3, 5, 8]),
    "wheel_radius": ("%", [1, 2, 4, 8, 12]),
}


@contextmanager
def new_run(folder, **identity):
    with Run.claim(folder, {"command": "synthetic", **identity}) as run:
        usual = follow_commands()
        metrics = (*usual.metrics, *ON_REQUEST.values())
        run.write_legend(Legend(tuple(metric.measure for metric in metrics), usual.coping))
        yield run


def add_policy(run, name, policy_id=None, **columns):
    policy_id = policy_id or digest(name)
    run.write_row("policies", policy_id, {"policy_id": policy_id, "policy_name": name, **columns})
    return policy_id


def add_episodes(run, name, scores, policy_id=None, first=0, **columns):
    """Write one part. A column is one value or one per episode; a score under 0.3 is a fall."""
    policy_id = policy_id or digest(name)
    scores = np.asarray(scores, dtype=float)
    row = {
        "policy_id": policy_id,
        "policy_name": name,
        **SETTINGS,
        "scenario": "nominal",
        "seed": 0,
        "episode": np.arange(first, first + len(scores)),
        "steps": 1000,
        "outcome": np.where(scores < 0.3, "fell", "completed").tolist(),
        "survived": scores >= 0.3,
        "score": scores,
        "lin_vel_mae": 0.5 * (1 - scores),
        "yaw_rate_mae": 0.1 * (1 - scores),
        "planar_vel_mae": 0.6 * (1 - scores),
        "idle_score": 0.2,
    } | columns
    part = f"{policy_id}-{digest(row['scenario'], row['seed'], first)}"
    run.write("episodes", part, {k: v if np.ndim(v) else [v] * len(scores) for k, v in row.items()})


def evaluation(folder, scores_by_name, **columns):
    with new_run(folder) as run:
        for name, scores in scores_by_name.items():
            add_policy(run, name)
            add_episodes(run, name, scores, **columns)
    return folder


def draw_scores(rng, level, fall_rate, count):
    steady = np.clip(rng.normal(level, 0.03, count), 0.3, 1)
    return np.where(rng.random(count) < fall_rate, rng.uniform(0, 0.29, count), steady)


def robustness(folder, policies, episodes=16, axes=13, parts=1):
    """Policies `p000`, `p001`, ..., each weaker than the last, on ladders and 5 plain scenarios."""
    rng = np.random.default_rng(0)
    scenarios = [(name, None, None, None, None) for name in ("nominal", "combined", "creep")]
    scenarios += [(name, None, None, None, None) for name in ("braking", "slope_hold")]
    for axis, (unit, severities) in list(LADDERS.items())[:axes]:
        scenarios += [(f"{axis}_{s}", axis, i + 1, s, unit) for i, s in enumerate(severities)]
    table = np.repeat(np.array(scenarios, dtype=object), episodes, axis=0)
    described = dict(zip(("scenario", "axis", "rung", "severity", "unit"), table.T, strict=True))
    rung = np.array([r or 0 for r in described["rung"]])
    ranges = json.dumps({"action_delay": [0, 20], "friction": [0.5, 1.25], "payload": [-1, 2]})
    with new_run(folder) as run:
        for index in range(policies):
            name, weakness = f"p{index:03}", index / policies
            limit = np.repeat(rng.normal(5.5 - 3.5 * weakness, 0.8, axes + 1), 5 * episodes)
            falls = 1 / (1 + np.exp(2.5 * (limit - rung)))
            scores = draw_scores(rng, 0.9 - 0.2 * weakness - 0.02 * rung, falls, len(rung))
            drifts = np.isin(described["scenario"], ["creep", "slope_hold"])
            columns = described | {
                "episode": np.tile(np.arange(episodes), len(scenarios)),
                "action_chatter": rng.uniform(0, 0.1, len(rung)),
                "drift_m": np.where(drifts, 0.05 + weakness, None),
                "braking_distance_m": np.where(described["scenario"] == "braking", 0.4, None),
            }
            add_policy(run, name, trained_ranges=ranges)
            for rows in np.array_split(np.arange(len(rung)), parts):
                part = {key: values[rows].tolist() for key, values in columns.items()}
                add_episodes(
                    run, name, scores[rows], first=rows[0].item(), suite="robustness", **part
                )
    return folder


def sweep(folder, trials, checkpoints=4):
    """A sweep in which only `ppo.learning_rate` matters, and every third trial is pruned."""
    rng = np.random.default_rng(1)
    space = {
        "ppo.learning_rate": {"low": 10**-4.5, "high": 1e-2, "log": True},
        "ppo.epochs": {"low": 2, "high": 8},
        "ppo.hidden": {"choices": [[64, 64], [128, 128, 128]]},
        "ppo.activation": {"choices": ["elu", "tanh", "relu"]},
        "events.push": {"choices": [False, True]},
    }
    with new_run(folder, space=space) as run:
        for index in range(trials):
            trial_id, pruned = f"t{index:03}", index % 3 == 2
            settings = {
                "ppo.learning_rate": 10 ** rng.uniform(-4.5, -2),
                "ppo.epochs": int(rng.integers(2, 9)),
                "ppo.hidden": [[64, 64], [128, 128, 128]][rng.integers(2)],
                "ppo.activation": ["elu", "tanh", "relu"][rng.integers(3)],
                "events.push": bool(rng.integers(2)),
            }
            ceiling = 0.92 - 0.15 * (np.log10(settings["ppo.learning_rate"]) + 3) ** 2
            judged = []
            for step in range(1, (checkpoints // 2 if pruned else checkpoints) + 1):
                name, level = f"{trial_id}@{50 * step}", ceiling * (1 - 0.45**step)
                scores = draw_scores(rng, level, 0.02, 32)
                training = {"iteration": 50 * step, "train_reward": 30 * level + rng.normal()}
                policy_id = add_policy(run, name, trial_id=trial_id, **training)
                add_episodes(run, name, scores)
                judged.append((scores.mean(), policy_id, 50 * step))
            best = dict(
                zip(("best_score", "best_policy_id", "best_iteration"), max(judged), strict=True)
            )
            state = "pruned" if pruned else "finished"
            row = {"trial_id": trial_id, "state": state, "swept": list(settings)}
            row["history"] = [{"score": s, "policy_id": p, "iteration": n} for s, p, n in judged]
            run.write_row("trials", trial_id, row | best | settings)
    return folder
