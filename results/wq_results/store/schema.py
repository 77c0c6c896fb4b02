"""Columns of the three Parquet datasets in a run folder. `docs/results-format.md` explains them."""

from typing import Literal

import pyarrow as pa

FORMAT_VERSION = 1

type Dataset = Literal["episodes", "policies", "trials"]
type Outcome = Literal["completed", "fell", "blew_up"]
type TrialState = Literal["running", "finished", "pruned", "diverged", "failed", "stalled"]

# Rows can be compared only where all of these agree.
SETTING_COLUMNS = ("task", "suite", "suite_id", "model_id", "sim", "engine")

# Words for an episode, each null where it does not apply.
LABEL_COLUMNS = ("fall_cause", "hottest_motor", "gait", "lame_foot")

# A task's metrics follow these as float64 columns, which the run's legend describes.
EPISODES = pa.schema(
    [
        ("policy_id", pa.string()),
        ("policy_name", pa.string()),
        *((name, pa.string()) for name in SETTING_COLUMNS),
        ("scenario", pa.string()),
        # Set for a rung of a ladder; rung 1 is the mildest, whichever way severity runs.
        ("axis", pa.string()),
        ("rung", pa.int32()),
        ("severity", pa.float64()),
        ("unit", pa.string()),
        ("seed", pa.int64()),
        ("episode", pa.int32()),
        ("steps", pa.int32()),
        ("outcome", pa.string()),
        ("survived", pa.bool_()),
        ("score", pa.float64()),
        *((name, pa.string()) for name in LABEL_COLUMNS),
    ]
)

POLICIES = pa.schema(
    [
        ("policy_id", pa.string()),
        ("policy_name", pa.string()),
        ("source", pa.string()),
        ("file", pa.string()),
        ("contract", pa.string()),
        # True if `--top` stopped evaluating it as a clear loser, so that it is ranked apart.
        ("dropped", pa.bool_()),
        # The rest is null where unknown, as for a policy trained elsewhere.
        ("trial_id", pa.string()),
        ("iteration", pa.int32()),
        ("train_seed", pa.int64()),
        ("recipe_id", pa.string()),
        ("train_reward", pa.float64()),
        # JSON: axis -> [low, high], in the axis's unit.
        ("trained_ranges", pa.string()),
        # JSON: axis -> the share of training that met its range, where that is under 1.
        ("trained_shares", pa.string()),
    ]
)

_JUDGED = pa.struct({"iteration": pa.int32(), "policy_id": pa.string(), "score": pa.float64()})

# Every setting follows these as a typed column named by its dotted key.
TRIALS = pa.schema(
    [
        ("trial_id", pa.string()),
        ("state", pa.string()),
        ("error", pa.string()),
        ("task", pa.string()),
        ("sim", pa.string()),
        ("engine", pa.string()),
        ("device", pa.string()),
        ("seed", pa.int64()),
        ("envs", pa.int32()),
        ("iterations", pa.int32()),
        ("env_steps", pa.int64()),
        ("blow_ups", pa.int64()),
        ("resumes", pa.int32()),
        # In a population: the trial whose checkpoint this one continued, and from which iteration.
        ("parent", pa.string()),
        ("first_iteration", pa.int32()),
        ("versions", pa.string()),
        ("swept", pa.list_(pa.string())),
        ("best_policy_id", pa.string()),
        ("best_iteration", pa.int32()),
        ("best_score", pa.float64()),
        ("history", pa.list_(_JUDGED)),
    ]
)

SCHEMAS: dict[Dataset, pa.Schema] = {"episodes": EPISODES, "policies": POLICIES, "trials": TRIALS}

# What readers rely on in a part of any release.
REQUIRED_COLUMNS = {
    "episodes": {"policy_id", "policy_name", *SETTING_COLUMNS, "scenario", "seed", "episode"}
    | {"axis", "rung", "severity", "unit", "steps", "outcome", "survived", "score"},
    "policies": {"policy_id", "policy_name", "source", "file", "trial_id", "iteration"},
    "trials": {"trial_id", "state", "error", "iterations", "history"}
    | {"best_policy_id", "best_iteration", "best_score"},
}
