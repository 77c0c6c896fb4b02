"""What decides each new trial's values."""
