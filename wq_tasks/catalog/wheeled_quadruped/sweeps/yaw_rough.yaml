# Forward against yaw tracking on rough ground. The report draws the trade-off as a Pareto front.
task: WQ-Velocity-Rough-v0
sim: newton
trials: 32
iterations: 400
objectives: {lin_vel_mae: min, yaw_rate_mae: min, survival: max}
evaluation: {suite: nominal, episodes: 48, every: 50}
pruning: {grace: 3, reduction: 2}
set:
  ppo: {normalize: true, init_std: 0.5}
  reward: {alive: 6, height: -2, tilt: -1, vertical_speed: -0.2, roll_pitch_rate: -0.01, action_rate: -0.03}
  terrain.curriculum: false
space:
  reward.lin_vel_error: {low: -6, high: -0.5, log: true}
  reward.yaw_rate_error: {low: -6, high: -0.5, log: true}
  reward.yaw_rate_variance: {low: 0.02, high: 0.25, log: true}
