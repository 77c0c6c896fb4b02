extends: ../robot.yaml
summary: Unitree's Go2 follows velocity commands
observations:
  - {term: base_ang_vel, scale: 0.25}
  - projected_gravity
  - {term: command, scale: [2, 2, 0.25]}
  - joint_pos
  - {term: joint_vel, scale: 0.05}
  - last_action
commands: {forward_m_s: [-1, 1], sideways_m_s: [-1, 1], yaw_rate_rad_s: [-1, 1]}
rewards:
  track_lin_vel: 1.5
  track_yaw_rate: 0.75
  vertical_speed: -2
  roll_pitch_rate: -0.05
  tilt: -2.5
  action_rate: -0.005
  torque: -2.0e-4
  joint_acc: -2.5e-7
