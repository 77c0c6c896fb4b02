# As `velocity`, on ground that is at its roughest everywhere: the robot falls sideways there.
task: WQ-Velocity-Rough-v0
sim: newton
trials: 8
iterations: 1500
evaluation: {suite: nominal, episodes: 96, every: 150}
pruning: {grace: 4, reduction: 2}
set:
  ppo: {normalize: true, symmetric: true, init_std: 0.4, gamma: 0.985, entropy_weight: 0.005, desired_kl: 0.015, clip: 0.3}
  reward: {alive: 3, height: -0.5, tilt: -0.5, vertical_speed: 0, roll_pitch_rate: 0, action_rate: -0.05, track_lin_vel: 0, track_yaw_rate: 0}
  physics: {friction: [0.06, 0.4], added_mass_kg: [-1, 10], com_shift_m: [-0.02, 0.02], motor_strength: [0.5, 1.1]}
  delay: {action_steps: [0, 3], sensor_steps: [0, 4]}
  noise.gyro_bias_rad_s: [0, 0.1]
  randomise.share: 0.06
  push: {speed_m_s: 0.3, interval_s: [3, 6]}
  command.period_s: 5
  terrain: {curriculum: false, graded: false, bump_height_m: 0.055, grade: 0.12}
space:
  reward.termination: {low: -1500, high: -300, log: true}
  reward.rocking: {low: -60, high: -15, log: true}
  reward.forward_error: {low: -1.6, high: -0.9, log: true}
  reward.yaw_rate_error: {low: -2.5, high: -1.2, log: true}
