# As `balance`, on bumps and slopes.
task: WQ-Balance-Rough-v0
sim: newton
trials: 16
iterations: 300
evaluation: {suite: nominal, episodes: 32, every: 50}
pruning: {grace: 3, reduction: 2}
set:
  ppo: {normalize: true, init_std: 0.5, gamma: 0.98}
  reward: {alive: 6, height: -2, tilt: -1, vertical_speed: -0.2, roll_pitch_rate: -0.02, termination: -100}
  physics: {friction: [0.05, 0.3], added_mass_kg: [-1, 30], com_shift_m: [-0.07, 0.07], motor_strength: [0.08, 1.1]}
  delay: {action_steps: [0, 6], sensor_steps: [0, 6]}
  noise: {gyro_bias_rad_s: [0, 0.3]}
  push: {speed_m_s: 0.6, interval_s: [5, 10]}
  terrain: {graded: false, bump_height_m: 0.06, grade: 0.06}
space:
  randomise.share: {low: 0.05, high: 0.1, log: true}
  reward.lin_vel_error: {low: -9, high: -6, log: true}
  reward.yaw_rate_error: {low: -7, high: -4, log: true}
  reward.action_rate: {low: -0.15, high: -0.04, log: true}
  # Any lower, and the noise dies away before the policy has settled.
  ppo.entropy_weight: {low: 1.2e-2, high: 2.5e-2, log: true}
