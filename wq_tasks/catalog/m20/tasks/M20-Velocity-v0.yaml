extends: [../robot.yaml, ../../_recipes/isaac_lab.yaml]
summary: Deep Robotics' M20 follows commands, by robot_lab's recipe
observations:
  - {term: base_ang_vel, scale: 0.25}
  - projected_gravity
  - command
  - {term: joint_pos, scale: {.*wheel_joint: 0}}
  - {term: joint_vel, scale: 0.05}
  - last_action
privileged: [base_lin_vel]
commands: {dead_band_m_s: 0.2}
rewards:
  upward: 1
  track_lin_vel: {weight: 3, when: &upright {upright: 0.7}}
  track_yaw_rate: {weight: 1.5, when: *upright}
  vertical_speed: {weight: -2, when: *upright}
  roll_pitch_rate: {weight: -0.05, when: *upright}
  action_rate: -0.01
  torque: {weight: -2.5e-5, joints: &legs .*(hip.|knee)_joint}
  power: {weight: -2.0e-5, joints: *legs}
  joint_acc: {weight: -2.5e-7, joints: *legs}
  wheel_acc: {term: joint_acc, weight: -2.5e-9, joints: .*wheel_joint}
  joint_limits: {weight: -5, joints: *legs, params: {share: 0.9}}
  posture: {term: joint_deviation, weight: -1, joints: *legs, params: {size: norm}, when: *upright}
  resting_posture:
    {term: joint_deviation, weight: -4, joints: *legs, params: {size: norm},
     when: {command_below: 0.1, size: norm, speed_below: 0.5, upright: 0.7}}
  stand_still:
    {term: joint_deviation, weight: -2, joints: *legs, when: &told_to_stand {command_below: 0.1, size: norm, upright: 0.7}}
  joint_mirror:
    weight: -0.025
    joints: [fl_(hip.|knee)_joint, fr_(hip.|knee)_joint, hr_(hip.|knee)_joint, hl_(hip.|knee)_joint]
    when: *upright
  touchdowns: {weight: 0.1, when: *told_to_stand}
  contact_force: {weight: -1.5e-4, params: {parts: .._wheel, above_n: 100, steps: 3}}
  contacts: {weight: -1, params: {parts: base_link|.._(hip.|knee), above_n: 1, steps: 3}, when: *upright}
iterations: 5000
set:
  reset: {lift_m: [0, 0.2]}
  physics:
    friction: [0.3, 1]
    dynamic_friction: [0.3, 0.8]
    restitution: [0, 0.5]
    added_mass_kg: [-1, 3]
    link_mass_scale: [0.7, 1.3]
    com_shift_m: [-0.05, 0.05]
    com_left_m: [-0.05, 0.05]
    com_up_m: [-0.05, 0.05]
    stiffness_scale: [0.5, 2]
    damping_scale: [0.5, 2]
    force_n: [-10, 10]
    torque_nm: [-10, 10]
