# Real curves for search.py, from a CPU in minutes. Needs examples/stool installed.
task: Stool-Height-v0
sampler: random
trials: 32
envs: 32
iterations: 32
evaluation: {suite: heights, episodes: 4, every: 4, tie_break: 0}
pruning: {enabled: false}
resources: {packs: 1, slots: 8}
space:
  reward.off_height: {low: -200, high: -5, log: true}
  reward.alive: {low: 0.2, high: 6, log: true}
  reward.action_rate: {low: -1, high: -0.01, log: true}
  ppo.init_std: {low: 0.1, high: 1.5, log: true}
  ppo.desired_kl: {low: 0.003, high: 0.05, log: true}
  ppo.entropy_weight: {low: 1e-3, high: 5e-2, log: true}
  ppo.gamma: {low: 0.8, high: 0.995}
  ppo.lam: {low: 0.7, high: 0.98}
