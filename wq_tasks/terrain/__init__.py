"""Terrain: one description, and the one geometry that every simulator builds from it."""
