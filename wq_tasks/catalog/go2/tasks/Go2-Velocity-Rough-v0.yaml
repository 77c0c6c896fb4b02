extends: [Go2-Velocity-v0, ../../_recipes/isaac_lab_ground.yaml]
summary: The same on stairs, boxes and slopes, with a height scan
observations:
  - {term: base_ang_vel, scale: 0.25}
  - projected_gravity
  - {term: command, scale: [2, 2, 0.25]}
  - joint_pos
  - {term: joint_vel, scale: 0.05}
  - last_action
  - {term: height_scan, clip: [-1, 1]}
terrain:
  params:
    stairs_down: {rise_m: [0.025, 0.12]}
    stairs_up: {rise_m: [0.025, 0.12]}
    boxes: {height_m: [0.025, 0.1]}
    noise: {heights_m: [0.01, 0.06], step_m: 0.01}
rewards:
  tilt: 0
  height: {params: {ground_m: [1.6, 1.0]}}
  air_time: 0.01
iterations: 1500
set:
  ppo: {hidden: [512, 256, 128]}
