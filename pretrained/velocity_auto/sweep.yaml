task: WQ-Velocity-v0
sim: mujoco
trials: 1
envs: 512
iterations: 2800
seed: 0
evaluation:
  suite: robustness
  episodes: 4
  every: 700
  seed: 0
pruning:
  enabled: false
set:
  command.period_s: 8.0
  ppo.anneal: 0.5
  ppo.entropy_weight: 0.01
  ppo.epochs: 3
  ppo.gamma: 0.98
  ppo.hidden:
  - 128
  - 128
  ppo.informed_critic: true
  ppo.init_std: 0.5
  ppo.normalize: true
  ppo.symmetric: true
  randomise.auto: true
  randomise.coping: 0.4
  reward.action_rate: -0.1
  reward.alive: 5.0
  reward.forward_error: -5.0
  reward.height: -2.0
  reward.lin_vel_variance: 0.05
  reward.roll_pitch_rate: -0.01
  reward.termination: -100.0
  reward.tilt: -0.25
  reward.track_lin_vel: 0.6
  reward.track_yaw_rate: 0.3
  reward.vertical_speed: -0.1
  reward.yaw_rate_error: -0.7
