task: Hopper-Velocity-v0
sim: mujoco
trials: 1
envs: 512
iterations: 60
seed: 0
warm_start: ../hopper_start/policy.onnx
evaluation:
  suite: hop_heights
  episodes: 4
  every: 60
  seed: 0
pruning:
  enabled: false
set:
  ppo.anneal: 0.4
  ppo.critic_warmup: 20
  ppo.desired_kl: 0.01
  ppo.init_std: 0.1
  ppo.least_critic_rate: 0.001
