"""Suites: the fixed scenarios in which policies are judged."""
