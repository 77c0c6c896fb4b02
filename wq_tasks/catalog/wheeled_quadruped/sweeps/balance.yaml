# A policy that stands still, with each stress of `robustness` on a few of the robots.
task: WQ-Balance-v0
sim: newton
sampler: grid
envs: 4096
iterations: 500
evaluation: {suite: nominal, episodes: 32, every: 100}
pruning: {enabled: false}
set:
  ppo: {normalize: true, symmetric: true, informed_critic: true, init_std: 0.5, gamma: 0.98, entropy_weight: 0.014, anneal: 0.4}
  reward: {alive: 6, height: -2, tilt: -1, vertical_speed: -0.2, roll_pitch_rate: -0.02, action_rate: -0.08, forward_error: -5, yaw_rate_error: -1.3}
  physics: {friction: [0.06, 0.2], added_mass_kg: [-1, 30], com_shift_m: [-0.06, 0.06], motor_strength: [0.08, 1.1]}
  delay: {action_steps: [0, 6], sensor_steps: [0, 5]}
  noise.gyro_bias_rad_s: [0, 0.25]
  randomise.share: 0.06
  push: {speed_m_s: 0.6, interval_s: [6, 12]}
  terrain: {bump_height_m: 0.08, bump_share: 0.1}
  # A robot that is set down on uneven ground is most likely to fall at once.
  episode_s: 12
space:
  noise.scale: {choices: [1.2, 1.45]}
  reward.termination: {choices: [-100, -300]}
