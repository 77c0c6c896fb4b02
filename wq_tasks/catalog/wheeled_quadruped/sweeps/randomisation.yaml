# The velocity task's randomisation alone. One fixed episode of each scenario of `robustness` steers
# the search, and the whole suite confirms it, against the default ranges and against none.
task: WQ-Velocity-v0
sim: newton
trials: 16
iterations: 200
evaluation: {suite: robustness, episodes: 1, every: 50}
pruning: {grace: 2, reduction: 2}
confirm:
  finalists: 2
  seeds: 2
  baselines:
    no_randomisation: {randomise.share: 0, push.speed_m_s: 0}
set:
  ppo: {normalize: true, init_std: 0.5}
  reward: {alive: 2, track_lin_vel: 2, lin_vel_variance: 0.1, action_rate: -0.05}
space:
  randomise.share: {low: 0.2, high: 1}
  physics.friction.low: {low: 0.1, high: 0.6}
  physics.added_mass_kg.high: {low: 2, high: 30}
  physics.com_shift_m.low: {low: -0.15, high: 0}
  physics.com_shift_m.high: {low: 0, high: 0.15}
  physics.motor_strength.low: {low: 0.1, high: 1}
  delay.action_steps.high: {low: 0, high: 5}
  delay.sensor_steps.high: {low: 0, high: 5}
  noise.gyro_bias_rad_s.high: {low: 0, high: 0.6}
  push.speed_m_s: {low: 0.3, high: 1.2}
