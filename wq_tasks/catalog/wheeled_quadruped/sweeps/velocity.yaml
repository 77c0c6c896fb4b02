# Rewards, randomisation and PPO settings together, for a policy that follows commands.
task: WQ-Velocity-v0
sim: newton
trials: 32
iterations: 300
evaluation: {suite: nominal, episodes: 64, every: 20}
# Until trials have learned to stand, their scores are mostly luck.
pruning: {grace: 4, reduction: 4}
set:
  ppo: {normalize: true, init_std: 0.5}
  reward: {alive: 5, height: -2, lin_vel_variance: 0.05, yaw_rate_variance: 0.05}
  physics: {friction: [0.1, 0.6], added_mass_kg: [-1, 30], com_shift_m: [-0.04, 0.04], motor_strength: [0.15, 1.1]}
  delay: {action_steps: [0, 3], sensor_steps: [0, 2]}
  noise.gyro_bias_rad_s: [0, 0.3]
space:
  randomise.share: {low: 0.02, high: 0.3, log: true}
  reward.lin_vel_error: {low: -6, high: -1, log: true}
  reward.yaw_rate_error: {low: -2, high: -0.3, log: true}
  reward.track_lin_vel: {low: 0.5, high: 4, log: true}
  reward.tilt: {low: -4, high: -0.1, log: true}
  reward.vertical_speed: {low: -2, high: -0.05, log: true}
  reward.roll_pitch_rate: {low: -0.1, high: -0.003, log: true}
  reward.action_rate: {low: -0.3, high: -0.01, log: true}
  command.period_s: {low: 3, high: 10}
  ppo.entropy_weight: {low: 2e-3, high: 4e-2, log: true}
  ppo.gamma: {low: 0.97, high: 0.995}
