extends: [../robot.yaml, ../../_recipes/isaac_lab.yaml]
summary: Unitree's Go2 follows commands, by Isaac Lab's recipe
# Only the critic knows the base's speed, which the real robot does not measure.
observations:
  - {term: base_ang_vel, scale: 0.25}
  - projected_gravity
  - {term: command, scale: [2, 2, 0.25]}
  - joint_pos
  - {term: joint_vel, scale: 0.05}
  - last_action
privileged: [base_lin_vel]
terminations:
  tilt_deg: 80
  also: [{term: contact, params: {parts: base_link}}]
rewards:
  track_lin_vel: 1.5
  track_yaw_rate: 0.75
  vertical_speed: -2
  roll_pitch_rate: -0.05
  tilt: -2.5
  height: {weight: -30, params: {target_m: 0.4}}
  action_rate: -0.005
  torque: -2.0e-4
  joint_acc: -2.5e-7
  air_time: {weight: 0.25, params: {target_s: 0.5}, when: {command_above: 0.1, size: xy}}
iterations: 300
set:
  reset: {lift_m: 0.08, joint_scale: [0.5, 1.5]}
  physics: {friction: 0.8, dynamic_friction: 0.6, mass_scale: [0.8, 1.25],
    com_shift_m: [-0.05, 0.05], com_left_m: [-0.05, 0.05], com_up_m: [-0.01, 0.01]}
  ppo: {hidden: [128, 128, 128]}
