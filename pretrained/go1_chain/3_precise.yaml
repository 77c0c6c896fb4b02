# Narrower tracking rewards, less power and less exploration.
task: task.yaml
sim: mujoco
trials: 1
envs: 768
iterations: 560
warm_start: 2_pushed.onnx
evaluation: {suite: pushes.yaml, episodes: 24, every: 140, tie_break: 0}
pruning: {enabled: false}
set:
  noise.base_lin_vel: 0.1
  command: {heading_fraction: 0, forward_fraction: 0}
  physics.friction: [0.6, 1.25]
  push: {interval_s: [2, 7], speed_m_s: 2.6}
  reward: {termination: -300, power: -0.012, air_time: 14, front: 4, rear: 4, left: 3, right: 3, feet_aloft: 0.3, swing_height: -8, lin_vel_error: -2.5, yaw_rate_error: -2.5, posture: 0.3, trot: -0.3, upright: 2, vertical_speed: -1.5}
  reward.track_lin_vel.variance: 0.06
  reward.track_yaw_rate.variance: 0.04
  reward.swing_height.target_m: 0.078
  reward.foot_clearance.target_m: 0.075
  ppo: {epochs: 4, init_std: 0.13, gamma: 0.975, lam: 0.92, entropy_weight: 0.002, desired_kl: 0.02, critic_warmup: 12, least_critic_rate: 1e-3}
