summary: Hold the seat at a commanded height, under an unknown load

robot:
  model: ../stool.xml
  joints: [front_left_hip, front_right_hip, rear_left_hip, rear_right_hip,
           front_left_knee, front_right_knee, rear_left_knee, rear_right_knee]
  default_pose: {.*_hip: 0.8, .*_knee: -1.6}
  stiffness: 6
  damping: 0.2
  effort_limit: 2
  self_collisions: false

# One action straightens every leg, and keeps each foot under its hip.
actions:
  - scale: 0.25
    mix: [[-1], [-1], [-1], [-1], [2], [2], [2], [2]]
action_clip: 2.5

events: [draw_height, sum_error]
observations:
  - {term: seat_error, scale: 20, noise: 0.001}
  - {term: seat_error_sum, scale: 100}
  - last_action
objective: hold_height
terminations: {tilt_deg: 30, collapse: false}
rewards: {off_height: -50, alive: 2, action_rate: -0.05}

settings:
  episode_s: 3
  goal.height_m: {default: [0.11, 0.19], within: [0.05, 0.21], scope: task}
set:
  physics.added_mass_kg: [0, 2]
  ppo.hidden: [32, 32]
envs: 64
iterations: 30
