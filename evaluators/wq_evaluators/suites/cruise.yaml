# Straight ahead at 0.5 m/s with perfect sensors. A balance task stands still.
episodes: 32
scenarios:
  cruise:
    set:
      noise.scale: 0
      command: {forward_m_s: 0.5, sideways_m_s: 0, yaw_rate_rad_s: 0, standing_fraction: 0}
