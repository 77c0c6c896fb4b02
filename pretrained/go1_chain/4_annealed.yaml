# Harder pushes, and exploration that fades.
task: task.yaml
sim: mujoco
trials: 1
envs: 768
iterations: 660
warm_start: 3_precise.onnx
evaluation: {suite: pushes.yaml, episodes: 48, every: 220, tie_break: 0}
pruning: {enabled: false}
set:
  noise.base_lin_vel: 0.1
  command: {heading_fraction: 0, forward_fraction: 0}
  physics.friction: [0.7, 1.25]
  push: {interval_s: [1.5, 6], speed_m_s: 2.9}
  reward: {termination: -900, power: -0.017, air_time: 14, front: 4, rear: 4, left: 3, right: 3, feet_aloft: 0.3, swing_height: -12, lin_vel_error: -2.5, yaw_rate_error: -4, track_yaw_rate: 2.5, posture: 0.3, trot: -0.3, upright: 2, vertical_speed: -1.5}
  reward.track_lin_vel.variance: 0.04
  reward.track_yaw_rate.variance: 0.02
  reward.swing_height.target_m: 0.082
  reward.foot_clearance.target_m: 0.075
  ppo: {epochs: 4, init_std: 0.1, anneal: 0.4, gamma: 0.975, lam: 0.92, entropy_weight: 0.002, desired_kl: 0.02, critic_warmup: 12, least_critic_rate: 1e-3}
