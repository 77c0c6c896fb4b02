task: ../m20_chain/task.yaml
sim: mujoco
trials: 1
envs: 512
iterations: 900
seed: 0
warm_start: ../m20_chain/1_stairs.onnx
evaluation:
  suite: ../m20_chain/exam.yaml
  episodes: 16
  every: 100
  seed: 0
pruning:
  enabled: false
set:
  command.forward_fraction: 0.2
  command.least_forward_m_s: 0.6
  command.period_s: 8.0
  ppo.anneal: 0.5
  ppo.critic_warmup: 15
  ppo.desired_kl: 0.015
  ppo.entropy_weight: 0.002
  ppo.epochs: 4
  ppo.gamma: 0.975
  ppo.init_std: 0.3
  ppo.lam: 0.92
  ppo.least_critic_rate: 0.001
  reward.alive: 4.0
  reward.forward_error: -8.0
  reward.lin_vel_error: -4.0
  reward.termination: -400.0
  reward.track_lin_vel.variance: 0.06
  reward.track_yaw_rate.variance: 0.05
  reward.yaw_rate_error: -5.0
  terrain.flat.share: 0.72
  terrain.stairs_up.share: 0.28
