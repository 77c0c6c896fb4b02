task: ../go1_chain/task.yaml
requirements:
  transport_cost:
    max: 0.86
    scenario: calm
  swing_height_m:
    min: 0.0495
    scenario: calm
sim: mujoco
trials: 1
envs: 1024
iterations: 720
seed: 0
warm_start: ../go1_chain/5_large_batch.onnx
evaluation:
  suite: ../go1_chain/pushes.yaml
  episodes: 96
  every: 240
  seed: 0
pruning:
  enabled: false
set:
  command.forward_fraction: 0.0
  command.heading_fraction: 0.0
  noise.base_lin_vel: 0.1
  physics.friction.high: 1.25
  physics.friction.low: 0.7
  ppo.anneal: 0.6
  ppo.critic_warmup: 12
  ppo.desired_kl: 0.012
  ppo.entropy_weight: 0.001
  ppo.epochs: 4
  ppo.gamma: 0.975
  ppo.hidden:
  - 128
  - 128
  ppo.init_std: 0.06
  ppo.lam: 0.92
  ppo.least_critic_rate: 0.001
  push.interval_s.high: 6.0
  push.interval_s.low: 2.0
  push.speed_m_s: 2.9
  reward.air_time: 14.0
  reward.feet_aloft: 0.3
  reward.foot_clearance.target_m: 0.075
  reward.left: 3.0
  reward.lin_vel_error: -5.0
  reward.posture: 0.3
  reward.power: -0.024
  reward.right: 3.0
  reward.swing_height: -22.0
  reward.swing_height.target_m: 0.088
  reward.termination: -1800.0
  reward.track_lin_vel.variance: 0.03
  reward.track_yaw_rate: 4.0
  reward.track_yaw_rate.variance: 0.01
  reward.trot: -0.3
  reward.upright: 2.0
  reward.vertical_speed: -1.5
  reward.yaw_rate_error: -11.0
