"""A user's own Isaac Lab task: its configuration, its live environment, and its trace."""
