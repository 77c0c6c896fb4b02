# Hard pushes, and longer steps.
task: task.yaml
sim: mujoco
trials: 1
envs: 512
iterations: 750
warm_start: 1_trot.onnx
evaluation: {suite: pushes.yaml, episodes: 12, every: 75, tie_break: 0}
pruning: {enabled: false}
set:
  noise.base_lin_vel: 0.1
  command: {heading_fraction: 0, forward_fraction: 0}
  physics.friction: [0.6, 1.25]
  push: {interval_s: [1.5, 3.5], speed_m_s: 2.1}
  reward: {termination: -250, power: -0.005, air_time: 16, front: 7, rear: 7, left: 5, right: 5, swing_height: -6, yaw_rate_error: -1, posture: 0.5, trot: -0.5}
  ppo: {epochs: 4, init_std: 0.18, gamma: 0.98, entropy_weight: 0.005, desired_kl: 0.02, critic_warmup: 15, least_critic_rate: 5e-4}
