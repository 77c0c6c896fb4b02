"""What an episode asks of the real robot: its motors, and its feet."""
