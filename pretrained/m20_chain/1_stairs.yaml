# From scratch to stairs of 14 cm.
task: task.yaml
sim: newton
trials: 1
envs: 4096
iterations: 360
evaluation: {suite: exam.yaml, episodes: 16, every: 120, tie_break: 0}
pruning: {enabled: false}
set:
  command: {period_s: 10, forward_fraction: 0.4, least_forward_m_s: 0.6}
  ppo: {init_std: 0.7, gamma: 0.98, entropy_weight: 0.006, desired_kl: 0.02, normalize_iterations: 100}
