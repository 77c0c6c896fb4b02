# The velocity task's reward weights alone.
task: WQ-Velocity-v0
sim: newton
trials: 32
iterations: 300
evaluation: {suite: nominal, episodes: 64, every: 20}
pruning: {grace: 4, reduction: 3}
confirm: {finalists: 3, seeds: 3}
set:
  ppo: {normalize: true, init_std: 0.5}
space:
  reward.alive: {low: 0.25, high: 6, log: true}
  reward.track_lin_vel: {low: 1, high: 6, log: true}
  reward.track_yaw_rate: {low: 0.5, high: 4, log: true}
  reward.lin_vel_variance: {low: 0.03, high: 0.25, log: true}
  reward.yaw_rate_variance: {low: 0.02, high: 0.25, log: true}
  reward.lin_vel_error: {low: -4, high: 0}
  reward.tilt: {low: -4, high: -0.1, log: true}
  reward.vertical_speed: {low: -2, high: -0.05, log: true}
  reward.action_rate: {low: -0.2, high: -0.005, log: true}
