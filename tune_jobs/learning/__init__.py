"""PPO and its networks."""
