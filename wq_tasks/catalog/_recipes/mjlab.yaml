# The velocity recipe of mjlab 1.6, for any robot with feet. Each adds its observations and posture.
privileged: [foot_height, foot_air_time, foot_contact, foot_force]
commands:
  forward_m_s: [-1, 1]
  sideways_m_s: [-1, 1]
  yaw_rate_rad_s: [-0.5, 0.5]
  period_s: 5.5
  period_spread_s: 2.5
  standing_fraction: 0.1
  heading_fraction: 0.3
  forward_fraction: 0.2
  stage_1: {iteration: 5000, forward_m_s: [-1.5, 2], yaw_rate_rad_s: [-0.7, 0.7]}
  stage_2: {iteration: 10000, forward_m_s: [-2, 3]}
terminations: {tilt_deg: 70}
rewards:
  track_lin_vel: {weight: 2, params: {vertical: true, pos_b: [0, 0, 0]}}
  track_yaw_rate: {weight: 2, params: {roll_pitch: true}}
  upright: {weight: 1, params: {variance: 0.2}}
  joint_limits: {weight: -1, params: {share: 0.9}}
  action_rate: -0.1
  foot_clearance: {weight: -2, params: {target_m: 0.1}, when: {command_above: 0.05}}
  swing_height: {weight: -0.25, params: {target_m: 0.1}, when: {command_above: 0.05}}
  foot_slip: {weight: -0.1, params: {squared: true}, when: {command_above: 0.05}}
  landing_force: {weight: -1.0e-5, when: {command_above: 0.05}}
envs: 4096
set:
  reward.yaw_rate_variance: 0.5
  reset: {xy_m: 0.5, lift_m: [0.01, 0.05], lin_vel_m_s: 0, ang_vel_rad_s: 0, joint_vel_rad_s: 0}
  push: {interval_s: [1, 3], speed_m_s: 0.5, up_m_s: 0.4, tilt_rad_s: 0.52, yaw_rad_s: 0.78}
  noise.encoder_bias_rad: [-0.015, 0.015]
  ppo: {hidden: [512, 256, 128], normalize: true, normalize_iterations: 30000, entropy_weight: 0.01}
