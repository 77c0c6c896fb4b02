extends: [../robot.yaml, ../../_recipes/mjlab.yaml]
summary: Unitree's G1 follows commands, by mjlab's recipe
observations:
  - {term: base_lin_vel, noise: 0.5, params: {pos_b: [0.04525, 0, -0.08339]}}  # at the IMU
  - base_ang_vel
  - projected_gravity
  - joint_pos
  - joint_vel
  - last_action
  - command
rewards:
  upright: {params: {parts: torso_link}}
  roll_pitch_rate: {weight: -0.05, params: {frame: world, parts: torso_link}}
  angular_momentum: -0.02
  self_contacts: {term: contacts, weight: -1, params: {parts: 'shape:.*', against: self, above_n: 10, count: steps}}
  posture:
    weight: 1
    params:
      std: 0.05
      walking_std: {.*hip_pitch.*: 0.3, .*hip_(roll|yaw).*: 0.15, .*knee.*: 0.35, .*ankle_pitch.*: 0.25,
        .*ankle_roll.*: 0.1, waist_yaw.*: 0.2, waist_roll.*: 0.08, waist_pitch.*: 0.1,
        .*shoulder_(pitch|roll).*: 0.15, .*shoulder_yaw.*: 0.1, .*elbow.*: 0.15, .*wrist.*: 0.3}
      running_std: {.*hip_pitch.*: 0.5, .*hip_(roll|yaw).*: 0.2, .*knee.*: 0.6, .*ankle_pitch.*: 0.35,
        .*ankle_roll.*: 0.15, waist_yaw.*: 0.3, waist_roll.*: 0.08, waist_pitch.*: 0.2,
        .*shoulder_pitch.*: 0.5, .*shoulder_roll.*: 0.2, .*shoulder_yaw.*: 0.15, .*elbow.*: 0.35, .*wrist.*: 0.3}
iterations: 30000
set:
  physics.friction: [0.3, 1.2]
  physics.body.torso_link: {com_shift_m: [-0.025, 0.025], com_left_m: [-0.025, 0.025], com_up_m: [-0.03, 0.03]}
