# DoubleBee's rewards and entropy, searched on the strict measure of clearance.
task: DoubleBee-Stairs-v0
sim: newton
trials: 32
iterations: 400
evaluation: {suite: steps, episodes: 8, every: 50}
pruning: {grace: 3, reduction: 2}
confirm: {finalists: 3, seeds: 3}
space:
  reward.progress: {low: 1, high: 3, log: true}
  reward.height_gain: {low: 10, high: 60, log: true}
  reward.tilt: {low: -2, high: -0.3, log: true}
  reward.energy: {low: -2e-3, high: -5e-4, log: true}
  reward.action_rate: {low: -0.1, high: -0.02, log: true}
  reward.termination: {low: -400, high: -120, log: true}
  # Past 0.01, the noise grows without end behind the action clip.
  ppo.entropy_weight: {low: 3e-3, high: 8e-3, log: true}
