# M20-Velocity-v0 on flat ground and stairs, with rewards for precision. Its inputs and servos are the same.
extends: M20-Velocity-v0
commands: {sideways_m_s: [-0.5, 0.5], heading_fraction: 0, dead_band_m_s: 0}
privileged:
  - base_lin_vel
  - foot_contact
  - {term: height_scan, params: {size_m: [1.2, 0.4], resolution_m: 0.2}}
terrain:
  term: mixed
  params:
    flat: {share: 0.4}
    stairs_up: {share: 0.6, rise_m: [0.03, 0.18], platform_m: 2}
rewards:
  upward: null
  alive: 2
  termination: -100
  track_lin_vel: {weight: 4, params: {variance: 0.2}}
  track_yaw_rate: {weight: 2, params: {variance: 0.2}}
  lin_vel_error: -3
  forward_error: 0
  yaw_rate_error: -2
  vertical_speed: -0.3
  tilt: -0.5
  posture: -0.4
  resting_posture: null
  stand_still: -0.5
  joint_mirror: {weight: -0.1, params: {signs: {f.*|.*hipx_joint: 1, h._(hipy|knee)_joint: -1}}}
  touchdowns: null
  contact_force: null
  contacts: -0.5
set:
  reset: {lift_m: [0, 0.05]}
  physics:
    friction: [0.6, 1.2]
    dynamic_friction: [0.6, 1.2]
    restitution: 0
    link_mass_scale: [0.9, 1.1]
    com_shift_m: [-0.02, 0.02]
    com_left_m: [-0.02, 0.02]
    com_up_m: [-0.02, 0.02]
    stiffness_scale: [0.9, 1.1]
    damping_scale: [0.9, 1.1]
    force_n: 0
    torque_nm: 0
  ppo: {hidden: [256, 128], symmetric: true}
