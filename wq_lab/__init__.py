"""wq-lab."""
