# What picks the checkpoint of each link after the first.
set: {episode_s: 10, noise.base_lin_vel: 0.1, command: {period_s: 5, standing_fraction: 0}}
scenarios:
  calm: {}
  pushed: {set: {push: {speed_m_s: 2.3, interval_s: 2}}}
