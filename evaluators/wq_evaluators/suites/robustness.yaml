# One stress at a time, on flat ground so that each breaking point has one cause; then all at once.
episodes: 32
ground: flat
round_delays: true
# A base that cannot spare the 1 kg below belongs to a robot that needs smaller figures.
sized_for: {leg_m: 0.8, mass_kg: 24, if_base_under_kg: 1.1111}
ladders:
  friction: [0.6, 0.4, 0.3, 0.2, 0.1]
  payload: [3, 6, 12, 20, 30]
  com_forward: [2, 5, 10, 15, 20]
  com_back: [2, 5, 10, 15, 20]
  motor_strength: [70, 50, 30, 20, 10]
  action_delay: [20, 40, 60, 80, 120]
  sensor_delay: [20, 40, 60, 80, 120]
  noise: [150, 200, 300, 500, 800]
  gyro_bias: [0.05, 0.1, 0.2, 0.5, 1]
  push: [0.25, 0.5, 1, 1.5, 2]
  bumps: [1, 2, 3, 5, 8]
  slope: [3, 6, 10, 15, 20]
scenarios:
  baseline:
  combined_mild:
    ground: {bumps_cm: 1}
    stress:
      physics: {friction: [0.6, 1.2], added_mass_kg: [-1, 3], com_shift_m: [-0.02, 0.02], motor_strength: [0.8, 1.1]}
      noise.gyro_bias_rad_s: [0, 0.05]
      push.speed_m_s: 0.25
  combined_moderate:
    ground: {bumps_cm: 2}
    stress:
      physics: {friction: [0.5, 1.2], added_mass_kg: [-1, 6], com_shift_m: [-0.04, 0.04], motor_strength: [0.7, 1.1]}
      delay.action_steps: [0, 1]
      noise: {scale: 1.5, gyro_bias_rad_s: [0, 0.1]}
      push.speed_m_s: 0.5
  combined_severe:
    ground: {bumps_cm: 3}
    stress:
      physics: {friction: [0.4, 1.2], added_mass_kg: [-1, 12], com_shift_m: [-0.06, 0.06], motor_strength: [0.5, 1.1]}
      delay: {action_steps: [0, 1], sensor_steps: [0, 1]}
      noise: {scale: 2, gyro_bias_rad_s: [0, 0.2]}
      push.speed_m_s: 0.75
