# A suite of your own: random heights of 0 to 5 cm everywhere, at a steady speed and as in training.
episodes: 256
ground: {bumps_cm: 5}
scenarios:
  nominal:
  cruise:
    set:
      noise.scale: 0
      command: {forward_m_s: 0.5, yaw_rate_rad_s: 0, standing_fraction: 0}
