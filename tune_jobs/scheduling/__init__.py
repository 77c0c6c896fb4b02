"""What hands out trials and checkpoints."""
