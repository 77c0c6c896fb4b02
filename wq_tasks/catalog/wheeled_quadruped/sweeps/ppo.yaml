# PPO's settings alone, on the velocity task's default rewards.
task: WQ-Velocity-v0
sim: newton
trials: 32
iterations: 300
evaluation: {suite: nominal, episodes: 64, every: 20}
pruning: {grace: 4, reduction: 3}
confirm: {finalists: 3, seeds: 3}
space:
  ppo.normalize: {choices: [true, false]}
  ppo.init_std: {low: 0.2, high: 1, log: true}
  ppo.desired_kl: {low: 0.005, high: 0.03, log: true}
  ppo.entropy_weight: {low: 1e-3, high: 3e-2, log: true}
  ppo.clip: {low: 0.1, high: 0.3}
  ppo.gamma: {low: 0.97, high: 0.995}
  ppo.lam: {low: 0.9, high: 0.98}
