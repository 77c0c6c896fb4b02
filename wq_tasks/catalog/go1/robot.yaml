# Unitree's Go1, with the servos and joint losses that MuJoCo Playground's policy expects.
robot:
  model: go1.xml
  joints: [FR_hip_joint, FR_thigh_joint, FR_calf_joint, FL_hip_joint, FL_thigh_joint, FL_calf_joint,
    RR_hip_joint, RR_thigh_joint, RR_calf_joint, RL_hip_joint, RL_thigh_joint, RL_calf_joint]
  motor_order: [FR_.*, FL_.*, RR_.*, RL_.*]
  feet: .._foot_collision
  foot_sites: '[FR][LR]'
  default_pose: {.R_hip_joint: 0.1, .L_hip_joint: -0.1, .*thigh_joint: 0.9, .*calf_joint: -1.8}
  stiffness: 35
  damping: 0
  viscous_friction: 0.5
  friction: {.*(hip|thigh)_joint: 0.3, .*calf_joint: 1}
  armature: 0.005
  effort_limit: {.*(hip|thigh)_joint: 23.7, .*calf_joint: 35.55}
  shapes:
    .*: {solref: [0.01, 1]}
    .._foot_collision: {priority: 1}
  cone: elliptic
  impratio: 10
actions:
  - scale: 0.5
    clip: {.*hip_joint: [-0.863, 0.863], .*thigh_joint: [-0.686, 4.501], .*calf_joint: [-2.818, -0.888]}
