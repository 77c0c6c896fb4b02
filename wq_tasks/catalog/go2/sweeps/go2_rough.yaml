# How much it climbs in training, and how freely it may move to do so.
task: Go2-Velocity-Rough-v0
sim: newton
trials: 8
envs: 2048
iterations: 1500
evaluation: {suite: nominal, episodes: 32, every: 150}
pruning: {grace: 4, reduction: 2}
# A shuffle tracks well, and trips on the first cable.
requirements: {survival: {min: 0.5}, swing_height_m: {min: 0.02}, step_rate_hz: {max: 5}}
space:
  reward.track_lin_vel: {low: 1.5, high: 4, log: true}
  terrain.stairs_up.share: {low: 0.1, high: 0.6}
  ppo.entropy_weight: {low: 3e-3, high: 2e-2, log: true}
  reward.height.target_m: {low: 0.3, high: 0.4}
  reward.vertical_speed: {low: -2, high: -0.3, log: true}
