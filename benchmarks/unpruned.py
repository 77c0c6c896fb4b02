"""What pruning cost a search: a copy of it, with every pruned trial trained to its full length.

Also compares the trial that the judge chose with the one that had the best training reward.

    python benchmarks/unpruned.py SEARCH_FOLDER COPY_FOLDER
"""

import argparse
import json
import shutil
from pathlib import Path

import wq_lab
from tune_jobs.search.spec import load_sweep
from tune_jobs.search.trial_table import TrialTable
from wq_results.ranking.entrants import find_entrants
from wq_results.store.run import MANIFEST, Run

FRESH_EPISODES, FRESH_SEED = 512, 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("search", type=Path, help="from `gpu_sweep.py --search`")
    parser.add_argument("copy", type=Path)
    parser.add_argument("--evaluators", type=int)
    args = parser.parse_args()

    search = Run.open(args.search)
    identity = search.identity()
    keys = {
        name: identity[name] for name in ("task", "sim", "envs", "iterations", "seed", "sampler")
    }
    keys |= {"trials": len(search.parts("trials")), "pruning.enabled": False}
    keys |= {"resources.evaluators": args.evaluators, "confirm.finalists": 0}
    sweep = load_sweep("velocity", keys)
    if not args.copy.exists():
        shutil.copytree(args.search, args.copy)
        manifest = json.loads((args.copy / MANIFEST).read_text()) | {"identity": sweep.identity}
        (args.copy / MANIFEST).write_text(json.dumps(manifest))
        ledger = TrialTable(Run.open(args.copy), sweep)
        for entry in ledger.entries.values():
            if entry.state == "pruned":
                entry.state = "running"
                ledger.save(entry)
    unpruned = wq_lab.sweep("velocity", args.copy, set=keys, quiet=True)

    run = Run.open(args.copy)
    last = (
        e for e in find_entrants([run], every_checkpoint=True) if e.iteration == keys["iterations"]
    )
    richest = max(last, key=lambda entrant: entrant.train_reward)
    chosen = {
        "pruned search's winner": wq_lab.rank(args.search)[0].policy_id,
        "unpruned search's winner": unpruned.ranking[0].policy_id,
        "best training reward": richest.policy_id,
    }
    files = [run.onnx_file(policy_id) for policy_id in chosen.values()]
    fresh = wq_lab.evaluate(
        files,
        keys["task"],
        "nominal",
        args.copy / "fresh",
        episodes=FRESH_EPISODES,
        seed=FRESH_SEED,
    )
    for label, policy_id in chosen.items():
        (s,) = (standing for standing in fresh.ranking if standing.policy_id == policy_id)
        errors = ", ".join(f"{name} {value:.3f}" for name, value in s.metrics.items())
        print(
            f"{label}: rank {s.rank}, score {s.score:.3f} ({s.score_low:.3f}-{s.score_high:.3f}), "
            f"survival {s.survival:.3f}, {errors}"
        )


if __name__ == "__main__":
    main()
