# What a legged robot meets. Each rung is judged by progress, so a robot that only stays up fails.
episodes: 32
ground: flat
round_delays: true
sized_for: {leg_m: 0.32, mass_kg: 15}
pace_m_s: 0.8
set: {episode_s: 5}
ladders:
  stairs_up: [2, 4, 6, 9, 12, 15, 18, 22]
  stairs_down: [2, 4, 6, 9, 12, 15, 18, 22]
  slope_up: [5, 10, 15, 20, 25, 30, 35, 40]
  slope_down: [5, 10, 15, 20, 25, 30, 35, 40]
  slope_across: [5, 10, 15, 20, 25, 30, 35, 40]
  gaps: [2, 4, 6, 9, 12, 15, 20, 25]
  friction: [0.6, 0.4, 0.3, 0.2, 0.15, 0.1, 0.05]
  slippery_patch: [0.6, 0.4, 0.3, 0.2, 0.15, 0.1, 0.05]
  top_speed: [0.5, 0.8, 1.1, 1.5, 2, 2.5, 3, 4]
  backward_speed: [0.3, 0.5, 0.8, 1.1, 1.5, 2, 2.5, 3]
  sideways_speed: [0.3, 0.5, 0.7, 1, 1.3, 1.6, 2]
  turn_on_spot: [0.5, 0.8, 1.2, 1.6, 2, 3, 4]
  hard_stop: [0.5, 0.8, 1.1, 1.5, 2, 2.5, 3, 4]
  push: [0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4]
  drop: [10, 20, 35, 50, 75, 100, 150, 200]
  payload: [2, 4, 6, 8, 11, 15, 20, 25]
  com_left: [2, 4, 6, 9, 12, 16, 20, 25]
  weak_motor: [70, 50, 35, 25, 15, 10, 5]
  joint_friction: [0.5, 1, 1.5, 2, 3, 4, 6]
  gain_error: [20, 35, 50, 65, 80, 90]
  encoder_bias: [0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.4]
  latency: [10, 20, 30, 40, 50, 65, 80, 100]
  scan_noise: [5, 10, 15, 25, 40, 60]
  scan_offset: [2, 5, 10, 15, 20, 30]
  scan_loss: [1, 2, 5, 10, 20, 40]
scenarios:
  baseline:
    set: {episode_s: 10, command.period_s: 5}
