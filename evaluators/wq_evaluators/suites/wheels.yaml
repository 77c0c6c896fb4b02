# What goes wrong with wheels. A balance task skips the scenarios marked `driving`.
episodes: 32
ground: flat
set:
  episode_s: 10
  reset.yaw_deg: 0
  command: {forward_m_s: 0, sideways_m_s: 0, yaw_rate_rad_s: 0, standing_fraction: 0}
scenarios:
  creep:
    metrics: [drift_m]
  braking:
    driving: true
    set: {command.forward_m_s: 1, command.stop_after_s: 5}
    metrics: [braking_distance_m]
  slope_hold_up:
    ground: {slope_deg: 5}
    metrics: [drift_m]
  slope_hold_down:
    ground: {slope_deg: -5}
    metrics: [drift_m]
  kerb_2cm:
    driving: true
    ground: {kerb_cm: 2}
    set: {command.forward_m_s: 0.6}
    metrics: [climb_m]
  kerb_4cm:
    driving: true
    ground: {kerb_cm: 4}
    set: {command.forward_m_s: 0.6}
    metrics: [climb_m]
  split_friction:
    set: {physics.right_friction_scale: 0.2, command.forward_m_s: 0.8, command.stop_after_s: 5}
    metrics: [heading_error_rad]
  unequal_radii:
    set: {physics.right_radius_scale: 0.95, command.forward_m_s: 0.8}
    metrics: [heading_error_rad]
  chatter_no_delay:
    set: {noise.scale: 0}
    metrics: [action_chatter]
  chatter_delay_1_step:
    set: {noise.scale: 0, delay.action_steps: 1}
    metrics: [action_chatter]
  chatter_delay_2_steps:
    set: {noise.scale: 0, delay.action_steps: 2}
    metrics: [action_chatter]
