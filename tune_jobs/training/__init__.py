"""What trains a trial: a pack, or a process of stock rsl-rl."""
