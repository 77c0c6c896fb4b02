# A few long trials near the winner of `velocity`, with slippery floors among the stresses.
task: WQ-Velocity-v0
sim: newton
sampler: grid
envs: 8192
iterations: 400
evaluation: {suite: nominal, episodes: 64, every: 50}
pruning: {enabled: false}
set:
  ppo: {normalize: true, symmetric: true, informed_critic: true, init_std: 0.5, gamma: 0.98, entropy_weight: 0.012, anneal: 0.4}
  reward: {alive: 5, height: -2, tilt: -0.25, vertical_speed: -0.1, roll_pitch_rate: -0.01, action_rate: -0.1, track_lin_vel: 0.6, lin_vel_variance: 0.05, track_yaw_rate: 0.3, yaw_rate_error: -0.7, forward_error: -5}
  physics: {friction: [0.13, 0.22], added_mass_kg: [-1, 30], com_shift_m: [-0.04, 0.04], motor_strength: [0.15, 1.1]}
  delay: {action_steps: [0, 3], sensor_steps: [0, 2]}
  noise.gyro_bias_rad_s: [0, 0.15]
  randomise.share: 0.11
  command.period_s: 8
space:
  reward.termination: {choices: [-100, -300]}
