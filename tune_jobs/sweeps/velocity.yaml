# Reward weights, randomisation and PPO settings of the velocity task, on a GPU.
task: WQ-Velocity-v0
sim: newton
trials: 32
iterations: 300
evaluation: {suite: nominal, episodes: 64, every: 20}
# Trials learn to stand at about iteration 40, and until then their scores are mostly luck.
pruning: {grace: 3, reduction: 3}
set:
  ppo: {normalize: true, init_std: 0.5}
space:
  reward.track_lin_vel: {low: 1, high: 6, log: true}
  reward.track_yaw_rate: {low: 0.5, high: 4, log: true}
  reward.lin_vel_variance: {low: 0.03, high: 0.25, log: true}
  reward.yaw_rate_variance: {low: 0.02, high: 0.25, log: true}
  reward.action_rate: {low: -0.1, high: -0.005, log: true}
  physics.friction.low: {low: 0.3, high: 0.9}
  push.speed_m_s: {low: 0.2, high: 1.0}
  ppo.entropy_weight: {low: 1e-3, high: 2e-2, log: true}
