# The task's commands and sensor noise, on the robot as built.
episodes: 256
scenarios:
  nominal:
