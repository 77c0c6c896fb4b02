# Learns to drive from scratch in a few minutes on two cores.
task: WQ-Velocity-v0
sim: mujoco
trials: 4
envs: 256
iterations: 180
evaluation: {suite: nominal, episodes: 48, every: 45}
pruning: {grace: 2, reduction: 2}
set:
  ppo: {hidden: [64, 64], normalize: true, init_std: 0.5}
space:
  reward.track_lin_vel: {low: 1, high: 3, log: true}
  reward.action_rate: {low: -0.03, high: -0.005, log: true}
  push.speed_m_s: {low: 0.2, high: 0.6}
