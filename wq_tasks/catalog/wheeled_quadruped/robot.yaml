# What the wheeled quadruped's tasks share.
# The defaults are the recipe of MickyasTA/wheeled_quadruped_robot, so its policies run unchanged.
extends: stored_ids.yaml

robot:
  model: wheeled_quadruped.xml
  verbatim: true
  joints: [left_thigh, right_thigh, left_wheel, right_wheel]
  stiffness: {.*_thigh: 1000}
  damping: {.*_thigh: 20, .*_wheel: 10}
  effort_limit: {.*_thigh: 400, .*_wheel: 100}
  target_limit: {.*_wheel: 100}
  standing_height_m: 0.828
  tyres: .*_tyre

terminations: {tilt_deg: 60, height_m: 0.4, kneel_tilt_deg: 30, collapse: false}
terrain: optional_bumps

hints:
  - term: ground_along_tyres
    name: ground
    params:
      hubs_b: [[-0.078, 0.2265, -0.724], [-0.078, -0.2265, -0.724]]
      ahead_m: [-0.2, -0.1, -0.04, 0.0, 0.04, 0.1, 0.2]
    scale: 10
  - term: drawn
    name: stresses
    params:
      keys:
        - physics.friction
        - physics.added_mass_kg
        - physics.com_shift_m
        - physics.motor_strength
        - delay.action_steps
        - delay.sensor_steps
        - noise.gyro_bias_rad_s
    scale: [1, 0.1, 10, 1, 0.2, 0.2, 5]  # each to be of order 1

mirror:
  swap: {left_thigh: right_thigh, left_wheel: right_wheel}
  observations:
    ground: {order: [7, 8, 9, 10, 11, 12, 13, 0, 1, 2, 3, 4, 5, 6]}
    stresses: {}

rewards:
  alive: 1
  termination: -2
  height: -20
  tilt: -5
  vertical_speed: -2
  roll_pitch_rate: -0.05
  torque: -1.0e-5
  joint_acc: -2.5e-7
  action_rate: -0.01
  # Off in the published recipe. Unlike a bell curve, they still pull when the error is small.
  lin_vel_error: -0.0
  yaw_rate_error: -0.0
  forward_error: -0.0
  # Off too. Sideways falls are rare, and this warns of them on every step.
  rocking: {weight: -0.0, params: {com_height_m: 0.78}}

settings:
  physics.added_mass_kg: {default: [-1, 2], nominal: 0}
  reset.joint_pos_rad: 0.1
