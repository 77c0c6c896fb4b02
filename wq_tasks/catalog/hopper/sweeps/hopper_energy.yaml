# Tracking against energy: the report draws what each price of power saves, and what it costs.
task: Hopper-Velocity-v0
sim: newton
sampler: grid
repeats: 3
envs: 1024
iterations: 350
evaluation: {suite: hop_speeds, episodes: 2, every: 70}
pruning: {enabled: false}
space:
  reward.wasted_power: {choices: [-0.005, -0.02, -0.08, -0.2]}
