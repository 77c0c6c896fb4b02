# How much it climbs in training, and how freely it may move to do so.
task: M20-Velocity-Rough-v0
sim: newton
trials: 8
envs: 2048
iterations: 3000
evaluation: {suite: nominal, episodes: 32, every: 300}
pruning: {grace: 4, reduction: 2}
# Its wheels are to roll, and its motors to have something in reserve.
requirements: {survival: {min: 0.5}, foot_slip_m_s: {max: 0.3}, torque_saturation: {max: 0.1}}
space:
  reward.track_lin_vel: {low: 1.5, high: 4, log: true}
  terrain.stairs_up.share: {low: 0.1, high: 0.6}
  ppo.entropy_weight: {low: 3e-3, high: 2e-2, log: true}
  reward.posture: {low: -1, high: -0.1, log: true}
  reward.vertical_speed: {low: -2, high: -0.3, log: true}
