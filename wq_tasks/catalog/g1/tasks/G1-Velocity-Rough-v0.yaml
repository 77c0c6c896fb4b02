extends: [G1-Velocity-v0, ../../_recipes/mjlab_ground.yaml]
summary: The same on stairs, slopes and waves, with a height scan
observations:
  - {term: base_lin_vel, noise: 0.5, params: {pos_b: [0.04525, 0, -0.08339]}}  # at the IMU
  - base_ang_vel
  - projected_gravity
  - joint_pos
  - joint_vel
  - last_action
  - command
  - {term: height_scan, scale: 0.2, params: {offset_m: 0}}
privileged: [{term: foot_height, params: {radius_m: 0.03}}, foot_air_time, foot_contact, foot_force]
rewards:
  foot_clearance: {params: {radius_m: 0.03}}
  swing_height: {params: {radius_m: 0.03}}
