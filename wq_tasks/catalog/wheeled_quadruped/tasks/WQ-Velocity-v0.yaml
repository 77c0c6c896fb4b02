extends: ../robot.yaml
summary: Follow forward and yaw commands

actions:
  - {joints: .*_thigh, scale: 0.5}
  - {joints: .*_wheel, drive: velocity, scale: 12}
observations:
  - base_ang_vel
  - projected_gravity
  - {term: joint_pos, name: thigh_pos, joints: .*_thigh}
  - joint_vel
  - last_action
  - command
commands: {forward_m_s: [-1, 1], yaw_rate_rad_s: [-1, 1]}

rewards: {alive: 0.25, height: -10, tilt: -2, track_lin_vel: 1, track_yaw_rate: 1}

settings: {reward.yaw_rate_variance: 0.15}
without: [command.sideways_m_s]
iterations: 3000
