# Driving on ground that is at its roughest everywhere, where the robot falls sideways.
task: WQ-Velocity-Rough-v0
sim: newton
sampler: grid
envs: 8192
iterations: 1500
evaluation: {suite: nominal, episodes: 96, every: 100}
pruning: {enabled: false}
set:
  # With less entropy at first, the policy learns to avoid falls by standing still.
  ppo: {normalize: true, symmetric: true, informed_critic: true, init_std: 0.4, gamma: 0.985, lam: 0.9, clip: 0.3, epochs: 4, minibatches: 8, desired_kl: 0.02, entropy_weight: 0.017, anneal: 0.85}
  reward: {alive: 3, termination: -900, height: 0, tilt: -0.5, vertical_speed: 0, roll_pitch_rate: 0, action_rate: -0.03, track_lin_vel: 0, track_yaw_rate: 0, rocking: -25, forward_error: -1.5}
  physics: {friction: [0.2, 0.5], added_mass_kg: [-1, 10], com_shift_m: [-0.02, 0.02], motor_strength: [0.4, 1.1]}
  noise.gyro_bias_rad_s: [0, 0.1]
  randomise.share: 0.03
  push: {speed_m_s: 0.3, interval_s: [3, 6]}
  command.period_s: 7
  terrain: {curriculum: false, graded: false, bump_share: 0.9, grade: 0.1}
space:
  reward.yaw_rate_error: {choices: [-1.4, -2.6]}
