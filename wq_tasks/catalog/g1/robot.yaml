# Unitree's G1 with 29 joints, and mjlab's servos: each rotor rings at 10 Hz, damped twice over.
robot:
  model: g1.xml
  joints: [
    left_hip_pitch_joint, left_hip_roll_joint, left_hip_yaw_joint, left_knee_joint,
    left_ankle_pitch_joint, left_ankle_roll_joint,
    right_hip_pitch_joint, right_hip_roll_joint, right_hip_yaw_joint, right_knee_joint,
    right_ankle_pitch_joint, right_ankle_roll_joint,
    waist_yaw_joint, waist_roll_joint, waist_pitch_joint,
    left_shoulder_pitch_joint, left_shoulder_roll_joint, left_shoulder_yaw_joint, left_elbow_joint,
    left_wrist_roll_joint, left_wrist_pitch_joint, left_wrist_yaw_joint,
    right_shoulder_pitch_joint, right_shoulder_roll_joint, right_shoulder_yaw_joint, right_elbow_joint,
    right_wrist_roll_joint, right_wrist_pitch_joint, right_wrist_yaw_joint]
  motor_order: .*
  feet: .*_ankle_roll_link
  foot_sites: .*_foot
  default_pose:
    .*hip_pitch_joint: -0.312
    .*knee_joint: 0.669
    .*ankle_pitch_joint: -0.363
    .*shoulder_pitch_joint: 0.2
    left_shoulder_roll_joint: 0.2
    right_shoulder_roll_joint: -0.2
    .*elbow_joint: 0.6
  stiffness:
    .*(hip_pitch|hip_yaw|waist_yaw)_joint: 40.179
    .*(hip_roll|knee)_joint: 99.098
    .*(ankle_.*|waist_roll|waist_pitch)_joint: 28.501
    .*(shoulder_.*|elbow|wrist_roll)_joint: 14.251
    .*wrist_(pitch|yaw)_joint: 16.778
  damping:
    .*(hip_pitch|hip_yaw|waist_yaw)_joint: 2.558
    .*(hip_roll|knee)_joint: 6.309
    .*(ankle_.*|waist_roll|waist_pitch)_joint: 1.814
    .*(shoulder_.*|elbow|wrist_roll)_joint: 0.907
    .*wrist_(pitch|yaw)_joint: 1.068
  armature:
    .*(hip_pitch|hip_yaw|waist_yaw)_joint: 0.010178
    .*(hip_roll|knee)_joint: 0.025102
    .*(ankle_.*|waist_roll|waist_pitch)_joint: 0.007219
    .*(shoulder_.*|elbow|wrist_roll)_joint: 0.00361
    .*wrist_(pitch|yaw)_joint: 0.00425
  effort_limit:
    .*(hip_pitch|hip_yaw|waist_yaw)_joint: 88
    .*(hip_roll|knee)_joint: 139
    .*(ankle_.*|waist_roll|waist_pitch)_joint: 50
    .*(shoulder_.*|elbow|wrist_roll)_joint: 25
    .*wrist_(pitch|yaw)_joint: 5
  shapes: {.*_foot._collision: {priority: 1}}
actions:
  # An action of 1 asks for a quarter of the motor's torque.
  - scale:
      .*(hip_pitch|hip_yaw|waist_yaw)_joint: 0.5475
      .*(hip_roll|knee)_joint: 0.3507
      .*(ankle_.*|waist_roll|waist_pitch)_joint: 0.4386
      .*(shoulder_.*|elbow|wrist_roll)_joint: 0.4386
      .*wrist_(pitch|yaw)_joint: 0.0745
