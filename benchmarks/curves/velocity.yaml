# Real curves for search.py, from a CPU: the wheeled quadruped learns to follow commands.
task: short_velocity.yaml
sampler: random
trials: 48
envs: 128
iterations: 160
evaluation: {episodes: 16, every: 16, tie_break: 0}
pruning: {enabled: false}
resources: {packs: 1, slots: 8}
space:
  reward.track_lin_vel: {low: 0.33, high: 5, log: true}
  reward.track_yaw_rate: {low: 0.33, high: 3, log: true}
  reward.lin_vel_variance: {low: 0.04, high: 0.75, log: true}
  reward.yaw_rate_variance: {low: 0.04, high: 0.45, log: true}
  reward.alive: {low: 0.08, high: 2, log: true}
  reward.tilt: {low: -6, high: -0.67, log: true}
  reward.height: {low: -30, high: -3.3, log: true}
  reward.vertical_speed: {low: -6, high: -0.3, log: true}
  reward.action_rate: {low: -0.1, high: -0.0033, log: true}
  ppo.init_std: {low: 0.2, high: 1, log: true}
  ppo.desired_kl: {low: 0.005, high: 0.04, log: true}
  ppo.gamma: {low: 0.95, high: 0.995}
