# The example's robot with its servos, as a task file.
robot:
  model: ../../examples/dicycle/dicycle.xml
  joints: [mast, left_wheel, right_wheel]
  stiffness: {mast: 4}
  damping: {mast: 0.2, .*_wheel: 0.15}
  effort_limit: {mast: 3, .*_wheel: 1.5}
actions:
  - {joints: mast, scale: 0.25}
  - {drive: velocity, joints: .*_wheel, scale: 5}
observations:
  - {term: base_ang_vel, scale: 0.25, noise: 0.1}
  - {term: projected_gravity, noise: 0.02}
  - command
  - {term: joint_pos, joints: mast}
  - {term: joint_vel, scale: 0.1, noise: 0.5}
  - last_action
commands: {forward_m_s: [-1, 1], sideways_m_s: 0, yaw_rate_rad_s: [-1, 1]}
terminations: {tilt_deg: 70}
rewards: {track_lin_vel: 2, track_yaw_rate: 1, tilt: -1, action_rate: -0.02, torque: -0.03}
set: {episode_s: 4, ppo: {hidden: [32, 32], normalize: true}}
