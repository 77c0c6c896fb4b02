"""A policy and its wiring as one folder that runs on NumPy alone."""
