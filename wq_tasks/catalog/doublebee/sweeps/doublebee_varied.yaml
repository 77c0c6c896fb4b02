# The pretrained policy goes on to narrow and soft treads. Training's flights are random, and the
# search is judged on the `hardware` courses, which it never trains on.
task: DoubleBee-Stairs-v0
sim: newton
warm_start: pretrained/doublebee
trials: 32
iterations: 400
evaluation: {suite: hardware, episodes: 16, every: 50}
requirements:
  mean_power_w: {max: 200, scenario: two_steps}
pruning: {grace: 3, reduction: 2}
confirm: {finalists: 3, seeds: 2}
set:
  terrain.varied: true
  # Up to the top of most flights.
  goal.highest_m: 0.3
  ppo: {critic_warmup: 20, least_critic_rate: 1e-3, anneal: 0.3}
space:
  terrain.narrow_share: {low: 0.2, high: 0.5}
  terrain.soft_share: {low: 0.15, high: 0.4}
  reward.progress: {low: 0.7, high: 3, log: true}
  reward.height_gain: {low: 10, high: 60, log: true}
  reward.tilt: {low: -2, high: -0.3, log: true}
  reward.energy: {low: -4e-3, high: -1e-3, log: true}
  reward.termination: {low: -500, high: -120, log: true}
  ppo.init_std: {low: 0.15, high: 0.5, log: true}
  ppo.entropy_weight: {low: 2e-3, high: 8e-3, log: true}
