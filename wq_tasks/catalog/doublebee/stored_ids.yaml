# What published policies and stored runs call these tasks. Each key is a hash of the task as its
# files have it, so an edit that changes the task leaves the stored id behind.
stored_as:
  # DoubleBee-Stairs-v0: its model_id, its reward_id and its contract.
  "c926ccde81dd102b": "3643f21e70ede18d"
  "33d265d8cfff5194": ""
  "222c791680514c09": >-
    {"format_version": 1, "robot": "doublebee", "control_period_s": 0.02, "inputs": [{"name":
    "wheel_vel", "width": 2, "scale": [0.05, 0.05]}, {"name": "servo_pos", "width": 2}, {"name":
    "rotor_speed", "width": 2, "scale": [0.01, 0.01]}, {"name": "base_lin_vel", "width": 3, "scale":
    [2.0, 2.0, 2.0]}, {"name": "base_ang_vel", "width": 3, "scale": [0.5, 0.5, 0.5]}, {"name":
    "projected_gravity", "width": 3, "scale": [1.15, 1.15, 1.15]}, {"name": "height_scan", "width":
    16, "clip": [-1, 1]}, {"name": "wheel_contact", "width": 2}, {"name": "goal", "width": 4},
    {"name": "last_action", "width": 4}], "outputs": [{"joint": "left_wheel", "drive": "velocity",
    "scale": 23.6, "offset": 0, "stiffness": 0.0, "damping": 0.5, "effort_limit_nm": 0.51, "mix":
    [1, 0.1694915254237288, 0, 0]}, {"joint": "right_wheel", "drive": "velocity", "scale": 23.6,
    "offset": 0, "stiffness": 0.0, "damping": 0.5, "effort_limit_nm": 0.51, "mix": [1,
    -0.1694915254237288, 0, 0]}, {"joint": "left_servo", "drive": "position", "scale":
    0.7853981633974483, "offset": 0, "stiffness": 20.0, "damping": 0.5, "effort_limit_nm": 5.0,
    "mix": [0, 0, 1, 0]}, {"joint": "right_servo", "drive": "position", "scale": 0.7853981633974483,
    "offset": 0, "stiffness": 20.0, "damping": 0.5, "effort_limit_nm": 5.0, "mix": [0, 0, 1, 0]},
    {"joint": "left_rotor", "drive": "thrust", "scale": 4.34065, "offset": 4.34065, "stiffness": 0,
    "damping": 0, "effort_limit_nm": 8.6813, "mix": [0, 0, 0, 1]}, {"joint": "right_rotor", "drive":
    "thrust", "scale": 4.34065, "offset": 4.34065, "stiffness": 0, "damping": 0, "effort_limit_nm":
    8.6813, "mix": [0, 0, 0, 1]}], "action_clip": 1.0}
  # Its own keys that stored suite ids hash even where they are nominal.
  hashed_keys: >-
    delay.rotor_steps physics.gain_scale physics.left_thrust_scale physics.right_thrust_scale
    physics.servo_speed_rad_s push.spin_rad_s reset.pitch_rad reset.roll_rad reset.thrust_ratio
