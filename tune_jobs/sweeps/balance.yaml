# Rewards, randomisation and PPO settings together, for a policy that stands still.
task: WQ-Balance-v0
sim: newton
trials: 32
iterations: 200
evaluation: {suite: nominal, episodes: 32, every: 50}
pruning: {grace: 2, reduction: 3}
set:
  ppo: {normalize: true, init_std: 0.5}
  reward: {alive: 4, height: -2, tilt: -1, vertical_speed: -0.2, roll_pitch_rate: -0.02, yaw_rate_error: -2}
  physics: {friction: [0.08, 1.25], added_mass_kg: [-1, 30], com_shift_m: [-0.07, 0.07], motor_strength: [0.08, 1.1]}
  delay: {action_steps: [0, 6], sensor_steps: [0, 6]}
  noise.gyro_bias_rad_s: [0, 0.3]
  push: {speed_m_s: 0.7, interval_s: [5, 10]}
space:
  randomise.share: {low: 0.04, high: 0.4, log: true}
  reward.lin_vel_error: {low: -6, high: -2, log: true}
  reward.action_rate: {low: -0.2, high: -0.01, log: true}
  ppo.entropy_weight: {low: 3e-3, high: 2e-2, log: true}
