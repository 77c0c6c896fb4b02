# Go1-Velocity-v0 with rewards that find a slow trot in few steps. Its inputs and servos are the same.
extends: Go1-Velocity-v0
privileged: [foot_height, foot_air_time, foot_contact]
rewards:
  track_lin_vel: {weight: 4, params: {variance: 0.25, vertical: false}}
  track_yaw_rate: {weight: 1.5, params: {variance: 0.25, roll_pitch: false}}
  lin_vel_error: -2
  yaw_rate_error: -0.5
  vertical_speed: -3
  roll_pitch_rate: -0.04
  action_rate: -0.06
  power: {weight: -0.003, params: {braking: false}}
  air_time: {weight: 12, params: {target_s: 0.18}, when: {command_above: 0.05}}
  feet_aloft: {weight: 0.5, params: {least_s: 0.06, most_s: 0.26}, when: {command_above: 0.05}}
  # One foot of each of these pairs is down at a time. Without that it learns to pronk.
  front: {term: single_stance, weight: 4, params: {feet: F._foot_collision, most_s: 0.12}, when: {command_above: 0.05}}
  rear: {term: single_stance, weight: 4, params: {feet: R._foot_collision, most_s: 0.12}, when: {command_above: 0.05}}
  left: {term: single_stance, weight: 4, params: {feet: .L_foot_collision, most_s: 0.12}, when: {command_above: 0.05}}
  right: {term: single_stance, weight: 4, params: {feet: .R_foot_collision, most_s: 0.12}, when: {command_above: 0.05}}
  foot_clearance: {weight: -2, params: {target_m: 0.085}, when: {command_above: 0.05}}
  swing_height: {weight: -4, params: {target_m: 0.085}, when: {command_above: 0.05}}
  trot: {term: joint_mirror, weight: -1, joints: [FR_thigh_joint, FR_calf_joint, FL_thigh_joint, FL_calf_joint, RL_thigh_joint, RL_calf_joint, RR_thigh_joint, RR_calf_joint]}
  landing_force: null
  foot_slip: null
  termination: -100
set: {ppo.hidden: [128, 128]}
