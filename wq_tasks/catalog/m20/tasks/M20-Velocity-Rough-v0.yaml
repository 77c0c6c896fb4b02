extends: [M20-Velocity-v0, ../../_recipes/isaac_lab_ground.yaml]
summary: The same on stairs, boxes and slopes, which only the critic sees
privileged: [base_lin_vel, {term: height_scan, clip: [-1, 1]}]
iterations: 20000
