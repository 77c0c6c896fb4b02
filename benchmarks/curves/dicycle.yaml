# Real curves for search.py, from a CPU: a robot that cannot fall learns to follow commands.
task: dicycle_task.yaml
sampler: random
trials: 48
envs: 64
iterations: 100
evaluation: {episodes: 16, every: 10, tie_break: 0}
pruning: {enabled: false}
resources: {packs: 1, slots: 8}
space:
  reward.track_lin_vel: {low: 0.4, high: 6, log: true}
  reward.track_yaw_rate: {low: 0.2, high: 3, log: true}
  reward.lin_vel_variance: {low: 0.02, high: 0.75, log: true}
  reward.yaw_rate_variance: {low: 0.02, high: 0.75, log: true}
  reward.tilt: {low: -10, high: -0.1, log: true}
  reward.action_rate: {low: -0.2, high: -0.002, log: true}
  reward.torque: {low: -0.3, high: -0.003, log: true}
  ppo.init_std: {low: 0.15, high: 1.5, log: true}
  ppo.entropy_weight: {low: 1e-3, high: 5e-2, log: true}
  ppo.gamma: {low: 0.9, high: 0.995}
