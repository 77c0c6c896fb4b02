extends: [../robot.yaml, ../../_recipes/mjlab.yaml]
summary: Unitree's Go1 follows commands, by mjlab's recipe
observations:
  - {term: base_lin_vel, noise: 0.5, params: {pos_b: [-0.01592, -0.06659, -0.00617]}}  # at the IMU
  - base_ang_vel
  - projected_gravity
  - joint_pos
  - joint_vel
  - last_action
  - command
rewards:
  posture:
    weight: 1
    params:
      std: {.*(hip|thigh)_joint: 0.05, .*calf_joint: 0.1}
      walking_std: {.*(hip|thigh)_joint: 0.3, .*calf_joint: 0.6}
iterations: 10000
set:
  physics: {friction: [0.3, 1.5], com_shift_m: [-0.025, 0.025], com_left_m: [-0.025, 0.025], com_up_m: [-0.03, 0.03]}
