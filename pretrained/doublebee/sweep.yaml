task: DoubleBee-Stairs-v0
sim: newton
trials: 1
envs: 2048
iterations: 250
seed: 3
evaluation:
  suite: steps
  episodes: 8
  every: 50
  seed: 0
pruning:
  enabled: false
set: {}
