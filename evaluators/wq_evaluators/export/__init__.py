"""A policy and its wiring as the files that a robot's controller reads."""
