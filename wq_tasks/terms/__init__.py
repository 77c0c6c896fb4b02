"""The terms of a task: branch-free functions of batched arrays, for NumPy and torch alike."""
