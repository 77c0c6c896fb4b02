"""What an engineer asks of a policy before it goes on a robot."""
