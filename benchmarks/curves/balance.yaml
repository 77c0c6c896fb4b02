# Real curves for search.py, from a CPU in minutes.
task: short_balance.yaml
sampler: random
trials: 32
envs: 48
iterations: 96
evaluation: {episodes: 8, every: 12, tie_break: 0}
pruning: {enabled: false}
resources: {packs: 1, slots: 8}
space:
  reward.alive: {low: 0.25, high: 6, log: true}
  reward.tilt: {low: -15, high: -0.5, log: true}
  reward.height: {low: -30, high: -1, log: true}
  reward.vertical_speed: {low: -4, high: -0.05, log: true}
  reward.action_rate: {low: -0.1, high: -0.003, log: true}
  ppo.init_std: {low: 0.2, high: 1.5, log: true}
  ppo.desired_kl: {low: 0.005, high: 0.05, log: true}
  ppo.gamma: {low: 0.93, high: 0.995}
