"""Playing a stored episode again, into a video or the viewer."""
