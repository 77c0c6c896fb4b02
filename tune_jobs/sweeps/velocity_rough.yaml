# As `velocity`, on ground that is at its roughest everywhere: the robot falls sideways there.
task: WQ-Velocity-Rough-v0
sim: newton
trials: 16
iterations: 700
evaluation: {suite: nominal, episodes: 48, every: 100}
pruning: {grace: 3, reduction: 2}
set:
  ppo: {normalize: true, init_std: 0.5, entropy_weight: 0.008}
  reward: {alive: 6, height: -2, lin_vel_variance: 0.1, yaw_rate_variance: 0.05, vertical_speed: -0.2, action_rate: -0.02}
  physics: {friction: [0.06, 0.4], added_mass_kg: [-1, 10], com_shift_m: [-0.02, 0.02], motor_strength: [0.5, 1.1]}
  delay: {action_steps: [0, 3], sensor_steps: [0, 4]}
  noise.gyro_bias_rad_s: [0, 0.1]
  randomise.share: 0.06
  terrain: {curriculum: false, graded: false, bump_height_m: 0.055, grade: 0.12}
space:
  reward.termination: {low: -1500, high: -150, log: true}
  reward.tilt: {low: -15, high: -2, log: true}
  reward.roll_pitch_rate: {low: -0.3, high: -0.01, log: true}
  reward.lin_vel_error: {low: -3.5, high: -2, log: true}
  reward.yaw_rate_error: {low: -5, high: -2.5, log: true}
