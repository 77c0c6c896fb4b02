"""What a sweep tries: its file, its samplers, pruning and confirmation."""
