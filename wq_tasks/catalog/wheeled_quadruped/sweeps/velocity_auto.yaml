# A robust policy with no range set by hand: each trial widens its own for as long as it copes.
task: WQ-Velocity-v0
sim: newton
sampler: grid
envs: 4096
iterations: 500
evaluation: {suite: robustness, episodes: 2, every: 100}
pruning: {enabled: false}
set:
  randomise.auto: true
  ppo: {normalize: true, symmetric: true, informed_critic: true, init_std: 0.5, gamma: 0.98, entropy_weight: 0.012, anneal: 0.4}
  reward: {alive: 5, termination: -100, height: -2, tilt: -0.25, vertical_speed: -0.1, roll_pitch_rate: -0.01, action_rate: -0.1, track_lin_vel: 0.6, lin_vel_variance: 0.05, track_yaw_rate: 0.3, yaw_rate_error: -0.7, forward_error: -5}
  command.period_s: 8
space:
  randomise.share: {choices: [0.4, 1]}
  randomise.coping: {choices: [0.5, 0.8]}
