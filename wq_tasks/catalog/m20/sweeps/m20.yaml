# Tracking, against holding its pose.
task: M20-Velocity-v0
sim: newton
trials: 8
envs: 2048
iterations: 1500
evaluation: {suite: nominal, episodes: 32, every: 150}
pruning: {grace: 4, reduction: 2}
# Its wheels are to roll, and its motors to have something in reserve.
requirements: {survival: {min: 0.5}, foot_slip_m_s: {max: 0.3}, torque_saturation: {max: 0.1}}
space:
  reward.track_lin_vel: {low: 2, high: 6, log: true}
  reward.track_yaw_rate: {low: 1, high: 4, log: true}
  reward.posture: {low: -1.5, high: -0.2, log: true}
  reward.action_rate: {low: -0.03, high: -0.005, log: true}
