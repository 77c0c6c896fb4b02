# As `balance`, on bumps. Sensor noise makes most of the error, and large batches average it out.
task: WQ-Balance-Rough-v0
sim: newton
sampler: grid
envs: 8192
iterations: 600
evaluation: {suite: nominal, episodes: 48, every: 120}
pruning: {enabled: false}
set:
  ppo: {normalize: true, symmetric: true, informed_critic: true, init_std: 0.5, gamma: 0.98, epochs: 4, minibatches: 8, desired_kl: 0.015, anneal: 0.6}
  reward: {alive: 6, height: -2, tilt: -0.5, vertical_speed: 0, roll_pitch_rate: -0.02, termination: -200, action_rate: -0.08, wheel_speed: 0, forward_error: -6}
  physics: {friction: [0.07, 0.25], added_mass_kg: [-1, 30], com_shift_m: [-0.025, 0.025], motor_strength: [0.1, 1.1]}
  delay: {action_steps: [0, 6], sensor_steps: [0, 6]}
  noise.gyro_bias_rad_s: [0, 0.08]
  randomise.share: 0.03
  push: {speed_m_s: 0.5, interval_s: [8, 15]}
  terrain: {graded: false, bump_height_m: 0.055, bump_share: 0.8, grade: 0.11}
space:
  reward.yaw_rate_error: {choices: [-2.5, -5]}
  ppo.entropy_weight: {choices: [0.015, 0.03]}
