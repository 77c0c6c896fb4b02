# DoubleBee's rewards and PPO settings, searched on the strict measure of clearance.
task: DoubleBee-Stairs-v0
sim: newton
trials: 32
iterations: 600
evaluation: {suite: steps, episodes: 8, every: 50}
pruning: {grace: 4, reduction: 2}
space:
  reward.progress: {low: 1, high: 4, log: true}
  reward.height_gain: {low: 5, high: 60, log: true}
  reward.tilt: {low: -3, high: -0.3, log: true}
  reward.energy: {low: -3e-3, high: -3e-4, log: true}
  reward.action_rate: {low: -0.2, high: -0.01, log: true}
  reward.termination: {low: -300, high: -50, log: true}
  ppo.entropy_weight: {low: 2e-3, high: 2e-2, log: true}
