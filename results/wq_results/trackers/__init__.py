"""A run folder as runs of an experiment tracker: Weights & Biases, or MLflow."""
