# From scratch to a trot.
task: task.yaml
sim: mujoco
trials: 1
envs: 256
iterations: 700
evaluation: {suite: nominal, episodes: 8, every: 50, tie_break: 0}
pruning: {enabled: false}
set:
  noise.base_lin_vel: 0.1
  command: {heading_fraction: 0, forward_fraction: 0}
  physics.friction: [0.5, 1.25]
  push: {interval_s: [3, 6], speed_m_s: 1}
  ppo: {hidden: [128, 128], epochs: 4, init_std: 0.35, gamma: 0.97, entropy_weight: 0.008, desired_kl: 0.02, normalize_iterations: 100}
