# Unitree's Go2, with the servos that RoboGauge's policy expects.
robot:
  model: go2.xml
  joints: [FL_hip_joint, FL_thigh_joint, FL_calf_joint, FR_hip_joint, FR_thigh_joint, FR_calf_joint,
    RL_hip_joint, RL_thigh_joint, RL_calf_joint, RR_hip_joint, RR_thigh_joint, RR_calf_joint]
  motor_order: [FR_.*, FL_.*, RR_.*, RL_.*]
  feet: '[FR][LR]'
  default_pose: {.L_hip_joint: 0.1, .R_hip_joint: -0.1, F._thigh_joint: 0.8, R._thigh_joint: 1.0, .*calf_joint: -1.5}
  stiffness: 20
  damping: 0.5
  effort_limit: {.*(hip|thigh)_joint: 23.7, .*calf_joint: 45.43}
  # As in Isaac Lab, whose feet have no spinning or rolling friction.
  self_collisions: false
  shapes: {'[FR][LR]': {condim: 3}}
actions:
  - scale: 0.25
