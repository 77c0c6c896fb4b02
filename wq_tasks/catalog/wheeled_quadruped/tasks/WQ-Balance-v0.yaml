extends: ../robot.yaml
summary: Stand still on the rear wheels

actions:
  - {joints: .*_thigh, scale: 0.5}
  - {joints: .*_wheel, drive: velocity, scale: 5}
observations:
  - base_ang_vel
  - projected_gravity
  - {term: joint_pos, name: thigh_pos, joints: .*_thigh}
  - joint_vel
  - last_action

rewards:
  wheel_speed: {term: joint_speed, joints: .*_wheel, weight: -1.0e-3}

settings: {ppo.hidden: [128, 128]}
without: [reward.lin_vel_variance, reward.yaw_rate_variance]
iterations: 1000
