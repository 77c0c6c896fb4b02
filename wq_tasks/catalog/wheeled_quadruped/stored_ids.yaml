# What published policies and stored runs call these tasks. Each key is a hash of the task as its
# files have it, so an edit that changes the task leaves the stored id behind.
stored_as:
  # WQ-Balance-v0: its model_id, its reward_id and its contract.
  "d63e372ceff663ed": "363c488b39297b90"
  "d412c337abe77fc8": ""
  "8347b178d6b44f70": >-
    {"format_version": 1, "robot": "wheeled_quadruped", "control_period_s": 0.02, "inputs":
    [{"name": "base_ang_vel", "width": 3}, {"name": "projected_gravity", "width": 3}, {"name":
    "thigh_pos", "width": 2}, {"name": "joint_vel", "width": 4}, {"name": "last_action", "width":
    4}], "outputs": [{"joint": "left_thigh", "drive": "position", "scale": 0.5, "offset": 0.0,
    "stiffness": 1000.0, "damping": 20.0, "effort_limit_nm": 400.0}, {"joint": "right_thigh",
    "drive": "position", "scale": 0.5, "offset": 0.0, "stiffness": 1000.0, "damping": 20.0,
    "effort_limit_nm": 400.0}, {"joint": "left_wheel", "drive": "velocity", "scale": 5.0, "offset":
    0.0, "stiffness": 0.0, "damping": 10.0, "effort_limit_nm": 100.0}, {"joint": "right_wheel",
    "drive": "velocity", "scale": 5.0, "offset": 0.0, "stiffness": 0.0, "damping": 10.0,
    "effort_limit_nm": 100.0}], "action_clip": 100.0}
  # WQ-Velocity-v0: its model_id, its reward_id and its contract.
  "5026b4a4fbf3e162": "2924c8acc576ebda"
  "f9bc66fe3dc8a27a": ""
  "4cc6e36f4df402c8": >-
    {"format_version": 1, "robot": "wheeled_quadruped", "control_period_s": 0.02, "inputs":
    [{"name": "base_ang_vel", "width": 3}, {"name": "projected_gravity", "width": 3}, {"name":
    "thigh_pos", "width": 2}, {"name": "joint_vel", "width": 4}, {"name": "last_action", "width":
    4}, {"name": "command", "width": 3}], "outputs": [{"joint": "left_thigh", "drive": "position",
    "scale": 0.5, "offset": 0.0, "stiffness": 1000.0, "damping": 20.0, "effort_limit_nm": 400.0},
    {"joint": "right_thigh", "drive": "position", "scale": 0.5, "offset": 0.0, "stiffness": 1000.0,
    "damping": 20.0, "effort_limit_nm": 400.0}, {"joint": "left_wheel", "drive": "velocity",
    "scale": 12.0, "offset": 0.0, "stiffness": 0.0, "damping": 10.0, "effort_limit_nm": 100.0},
    {"joint": "right_wheel", "drive": "velocity", "scale": 12.0, "offset": 0.0, "stiffness": 0.0,
    "damping": 10.0, "effort_limit_nm": 100.0}], "action_clip": 100.0}
