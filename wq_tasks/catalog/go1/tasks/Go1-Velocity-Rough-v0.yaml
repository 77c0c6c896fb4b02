extends: [Go1-Velocity-v0, ../../_recipes/mjlab_ground.yaml]
summary: The same on stairs, slopes and waves, with a height scan
observations:
  - {term: base_lin_vel, noise: 0.5, params: {pos_b: [-0.01592, -0.06659, -0.00617]}}  # at the IMU
  - base_ang_vel
  - projected_gravity
  - joint_pos
  - joint_vel
  - last_action
  - command
  - {term: height_scan, scale: 0.2, params: {offset_m: 0}}
privileged: [{term: foot_height, params: {radius_m: 0.04}}, foot_air_time, foot_contact, foot_force]
terminations:
  tilt_deg: 80
  also: [{term: contact, params: {parts: .._thigh, above_n: 10}}]
rewards:
  upright: {params: {ground_m: [1.6, 1.0]}}
  foot_clearance: {params: {radius_m: 0.04}}
  swing_height: {params: {radius_m: 0.04}}
  self_contacts: {term: contacts, weight: -0.1, params: {parts: 'shape:.*', against: self, above_n: 10, count: steps}}
  shank_contacts: {term: contacts, weight: -0.1, params: {parts: .._calf_collision., above_n: 10, count: steps}}
  trunk_contacts: {term: contacts, weight: -0.1, params: {parts: trunk, above_n: 10, count: steps}}
