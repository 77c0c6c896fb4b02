# How much it climbs in training, and how freely it may move to do so.
task: G1-Velocity-Rough-v0
sim: newton
trials: 8
envs: 2048
iterations: 4000
evaluation: {suite: nominal, episodes: 32, every: 400}
pruning: {grace: 4, reduction: 2}
# A shuffle tracks well, and trips on the first cable.
requirements: {survival: {min: 0.5}, swing_height_m: {min: 0.012}, step_rate_hz: {max: 3}}
space:
  reward.track_lin_vel: {low: 1.5, high: 4, log: true}
  terrain.stairs_up.share: {low: 0.1, high: 0.6}
  ppo.entropy_weight: {low: 3e-3, high: 2e-2, log: true}
  reward.posture: {low: 0.2, high: 1, log: true}
