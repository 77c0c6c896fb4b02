# Population-based training over the velocity task's reward weights and randomisation.
task: WQ-Velocity-v0
sim: newton
sampler: pbt
trials: 16
iterations: 400
evaluation: {suite: robustness, episodes: 1, every: 40}
pruning: {grace: 2}
set:
  ppo: {normalize: true, init_std: 0.5}
  physics: {friction: [0.15, 1.25], added_mass_kg: [-1, 30], com_shift_m: [-0.1, 0.1], motor_strength: [0.15, 1.1]}
  delay: {action_steps: [0, 4], sensor_steps: [0, 4]}
space:
  reward.alive: {low: 0.5, high: 6, log: true}
  reward.track_lin_vel: {low: 1, high: 6, log: true}
  reward.action_rate: {low: -0.2, high: -0.01, log: true}
  randomise.share: {low: 0.05, high: 1, log: true}
  push.speed_m_s: {low: 0.3, high: 1.2}
