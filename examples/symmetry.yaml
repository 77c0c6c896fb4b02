# What `ppo.symmetric` gains on rough ground, on a short budget: three seeds with it, and three without.
task: WQ-Velocity-Rough-v0
sampler: grid
repeats: 3
envs: 512
iterations: 200
evaluation: {episodes: 256, every: 200}
set:
  ppo: {normalize: true, init_std: 0.4, gamma: 0.985, desired_kl: 0.015, clip: 0.3}
  reward: {alive: 3, height: -0.5, tilt: -0.5, vertical_speed: 0, roll_pitch_rate: 0, action_rate: -0.05, track_lin_vel: 0, track_yaw_rate: 0}
  reward.termination: -300
  reward.rocking: -25
  reward.forward_error: -1.3
  reward.yaw_rate_error: -1.5
  push: {speed_m_s: 0.3, interval_s: [3, 6]}
  command.period_s: 5
  terrain: {curriculum: false, graded: false}
space:
  ppo.symmetric: {choices: [false, true]}
