# How high it lifts its feet, against how smoothly it moves.
task: G1-Velocity-v0
sim: newton
trials: 8
envs: 2048
iterations: 3000
evaluation: {suite: nominal, episodes: 32, every: 300}
pruning: {grace: 4, reduction: 2}
# A shuffle tracks well, and trips on the first cable.
requirements: {survival: {min: 0.5}, swing_height_m: {min: 0.012}, step_rate_hz: {max: 3}}
space:
  reward.foot_clearance: {low: -4, high: -1, log: true}
  reward.swing_height: {low: -1, high: -0.1, log: true}
  reward.action_rate: {low: -0.2, high: -0.03, log: true}
  ppo.entropy_weight: {low: 3e-3, high: 2e-2, log: true}
