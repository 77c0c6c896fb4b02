"""Keeps a user's `results` or `cluster.py` from being imported in place of our packages."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

PACKAGES = ("wq_lab", "tune_jobs", "evaluators", "wq_tasks", "results", "cluster", "wq_common")
PACKAGES_FOLDER = Path(__file__).parents[1]


class _OurPackages:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(PACKAGES_FOLDER)]) if name in PACKAGES else None


def prefer_our_packages() -> None:
    """Look for our packages beside this one. Every other name is found as before.

    `python -m` and a Ray job both put the user's folder first on the path.
    """
    sys.meta_path.insert(0, _OurPackages)
