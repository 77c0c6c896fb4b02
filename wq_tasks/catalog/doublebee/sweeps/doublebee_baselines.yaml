# Learned thrust against fixed and switched thrust, with equal budgets, rewards and seeds.
task: DoubleBee-Stairs-v0
sim: newton
sampler: grid
repeats: 3
evaluation: {suite: steps, episodes: 8, every: 50}
pruning: {enabled: false}
space:
  policy.thrust:
    choices: [learned, fixed_0.23, fixed_0.31, fixed_0.46, fixed_0.51, fixed_0.55, switch_0.31, switch_0.46]
