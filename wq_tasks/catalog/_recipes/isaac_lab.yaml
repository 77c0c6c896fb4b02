# What the velocity recipes of Isaac Lab 3.0 share.
commands:
  forward_m_s: [-1, 1]
  sideways_m_s: [-1, 1]
  yaw_rate_rad_s: [-1, 1]
  standing_fraction: 0.02
  heading_fraction: 1
envs: 4096
set:
  reset: {xy_m: 0.5, lin_vel_m_s: 0.5, ang_vel_rad_s: 0.5, joint_vel_rad_s: 0}
  ppo: {hidden: [512, 256, 128], entropy_weight: 0.01}
