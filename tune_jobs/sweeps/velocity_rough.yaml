# As `velocity`, on bumps and slopes.
task: WQ-Velocity-Rough-v0
sim: newton
trials: 32
iterations: 400
evaluation: {suite: nominal, episodes: 48, every: 50}
pruning: {grace: 3, reduction: 3}
set:
  ppo: {normalize: true, init_std: 0.5}
  reward: {height: -2, lin_vel_variance: 0.1, yaw_rate_variance: 0.05, vertical_speed: -0.2, roll_pitch_rate: -0.01, tilt: -1}
  physics: {friction: [0.08, 1.25], added_mass_kg: [-1, 10], com_shift_m: [-0.02, 0.02], motor_strength: [0.5, 1.1]}
  delay: {action_steps: [0, 3], sensor_steps: [0, 4]}
  noise.gyro_bias_rad_s: [0, 0.1]
  command.period_s: 6
  terrain.curriculum: false
space:
  randomise.share: {low: 0.02, high: 0.3, log: true}
  reward.alive: {low: 3, high: 10, log: true}
  reward.lin_vel_error: {low: -5, high: -2, log: true}
  reward.yaw_rate_error: {low: -4, high: -1, log: true}
  reward.action_rate: {low: -0.1, high: -0.01, log: true}
  ppo.entropy_weight: {low: 3e-3, high: 2e-2, log: true}
