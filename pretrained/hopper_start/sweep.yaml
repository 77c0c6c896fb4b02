task: Hopper-Velocity-v0
sim: mujoco
trials: 1
envs: 512
iterations: 500
seed: 0
evaluation:
  suite: hop_speeds
  episodes: 2
  every: 500
  seed: 0
pruning:
  enabled: false
set: {}
