"""Drafting a task file from a model and from other tools' configurations."""
