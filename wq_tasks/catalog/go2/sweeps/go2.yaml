# The stock recipe asks for a height near full stretch, and for swings of half a second.
task: Go2-Velocity-v0
sim: newton
trials: 8
envs: 2048
iterations: 600
evaluation: {suite: nominal, episodes: 32, every: 60}
pruning: {grace: 4, reduction: 2}
# A shuffle tracks well, and trips on the first cable.
requirements: {survival: {min: 0.5}, swing_height_m: {min: 0.02}, step_rate_hz: {max: 5}}
space:
  reward.height.target_m: {low: 0.3, high: 0.4}
  reward.air_time.target_s: {low: 0.15, high: 0.5}
  reward.air_time: {low: 0.1, high: 1, log: true}
  reward.action_rate: {low: -0.03, high: -0.005, log: true}
