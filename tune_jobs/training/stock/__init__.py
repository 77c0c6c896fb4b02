"""Sweeps of a user's own Isaac Lab task, with one process of stock rsl-rl to a trial."""
