"""Tells a bad port from a bad policy, by replaying a trace of the training environment."""
