# What the energy penalty saves, and what it costs in clearance.
task: DoubleBee-Stairs-v0
sim: newton
sampler: grid
repeats: 3
evaluation: {suite: steps, episodes: 8, every: 50}
pruning: {enabled: false}
space:
  reward.energy: {choices: [0, -1e-3, -2.5e-3]}
