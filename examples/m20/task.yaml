# Deep Robotics' M20, as the policy of DeepRoboticsLab/sdk_deploy (BSD-3-Clause) expects it.
# The model is not ours to ship: point `model` at your copy of that project's M20.xml.
robot:
  model: ../../../shared/reference/m20/mjcf/M20.xml
  joints: [  # in the policy's order, which is not the model's
    fl_hipx_joint, fl_hipy_joint, fl_knee_joint, fr_hipx_joint, fr_hipy_joint, fr_knee_joint,
    hl_hipx_joint, hl_hipy_joint, hl_knee_joint, hr_hipx_joint, hr_hipy_joint, hr_knee_joint,
    fl_wheel_joint, fr_wheel_joint, hl_wheel_joint, hr_wheel_joint]
  default_pose: {f._hipy_joint: -0.6, f._knee_joint: 1.0, h._hipy_joint: 0.6, h._knee_joint: -1.0}
  stiffness: {.*(hip.|knee)_joint: 80}
  damping: {.*(hip.|knee)_joint: 2, .*wheel_joint: 0.6}
  spawn_height_m: 0.56
control_hz: 50
physics_hz: 200

actions:
  - drive: position
    joints: .*(hip.|knee)_joint
    scale: {.*hipx_joint: 0.125, .*(hipy|knee)_joint: 0.25}
  - {drive: velocity, joints: .*wheel_joint, scale: 5}

observations:
  - {term: base_ang_vel, scale: 0.25}
  - projected_gravity
  - command
  - {term: joint_pos, scale: {.*wheel_joint: 0}}
  - {term: joint_vel, scale: 0.05}
  - last_action

commands: {forward_m_s: [-1, 1], sideways_m_s: [-0.5, 0.5], yaw_rate_rad_s: [-1, 1]}
terminations: {tilt_deg: 60, height_m: 0.2}

# Only training needs the rest.
rewards:
  track_lin_vel: 2
  track_yaw_rate: 1
  height: -10
  tilt: -2
  vertical_speed: -2
  roll_pitch_rate: -0.05
  action_rate: -0.01
  torque: -2.5e-5
  posture: {term: joint_deviation, joints: .*(hip.|knee)_joint, weight: -0.1}
