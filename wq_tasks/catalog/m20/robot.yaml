# Deep Robotics' M20, with the servos that its makers' policy expects.
robot:
  model: m20.xml
  joints: [  # in the policy's order, which is not the model's
    fl_hipx_joint, fl_hipy_joint, fl_knee_joint, fr_hipx_joint, fr_hipy_joint, fr_knee_joint,
    hl_hipx_joint, hl_hipy_joint, hl_knee_joint, hr_hipx_joint, hr_hipy_joint, hr_knee_joint,
    fl_wheel_joint, fr_wheel_joint, hl_wheel_joint, hr_wheel_joint]
  motor_order: [fl_.*, fr_.*, hl_.*, hr_.*]
  feet: .._wheel
  default_pose: {f._hipy_joint: -0.6, f._knee_joint: 1.0, h._hipy_joint: 0.6, h._knee_joint: -1.0}
  stiffness: {.*(hip.|knee)_joint: 80}
  damping: {.*(hip.|knee)_joint: 2, .*wheel_joint: 0.6}
  self_collisions: false
actions:
  - joints: .*(hip.|knee)_joint
    scale: {.*hipx_joint: 0.125, .*(hipy|knee)_joint: 0.25}
  - {drive: velocity, joints: .*wheel_joint, scale: 5}
