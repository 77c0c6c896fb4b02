# Drive to a goal up some stairs, on as little energy as will do.
# Observation, action and randomisation are those of arXiv 2603.26687. docs/doublebee.md lists where
# this departs from it, and why.
extends: ../stored_ids.yaml
summary: Climb stairs to a goal on wheels and propellers

robot:
  model: ../doublebee.xml
  verbatim: true
  joints: [left_wheel, right_wheel, left_servo, right_servo]
  stiffness: {.*_servo: 20}
  damping: 0.5
  effort_limit: {.*_wheel: 0.51, .*_servo: 5}
  target_limit: {.*_wheel: 23.6}
  inertia: {.*_wheel: 0.010445}
  standing_height_m: 0.06
  tyres: .*_tyre
  # The bench curve of power.py, every 25 us.
  pwm_curve: [
    [2.3, 1000], [2.636, 1025], [2.994, 1050], [3.375, 1075], [3.778, 1100], [4.204, 1125],
    [4.652, 1150], [5.122, 1175], [5.615, 1200], [6.13, 1225], [6.667, 1250], [7.227, 1275],
    [7.809, 1300], [8.412, 1325], [9.039, 1350], [9.687, 1375], [10.357, 1400], [11.05, 1425],
    [11.764, 1450]]

# Rotors and their servos are further from the computer than the wheels are.
actions:
  # Drive, and turn by up to 4 rad/s.
  - drive: velocity
    joints: .*_wheel
    scale: 23.6
    mix: [[1, 0.1694915254237288], [1, -0.1694915254237288]]
  # Tilt by up to 45 degrees.
  - joints: .*_servo
    scale: 0.7853981633974483
    mix: [[1], [1]]
    delay_key: delay.rotor_steps
    slew_key: physics.servo_speed_rad_s
  # Thrust, from none to the ceiling.
  - drive: thrust
    scale: 4.34065
    offset: 4.34065
    mix: [[1], [1]]
    delay_key: delay.rotor_steps
    strength_key: {left_rotor: physics.left_thrust_scale, right_rotor: physics.right_thrust_scale}
action_clip: 1

observations:
  - {term: joint_vel, name: wheel_vel, joints: .*_wheel, noise: 1.5, scale: 0.05}
  - {term: joint_pos, name: servo_pos, joints: .*_servo, noise: 0.05}
  - {term: doublebee.rotor_speed, noise: 1.5, scale: 0.01}
  - {term: base_lin_vel, noise: 0.1, scale: 2}
  - {term: base_ang_vel, noise: 0.02, scale: 0.5}
  - {term: projected_gravity, noise: 0.05, scale: 1.15}
  # The paper's 5 cm of noise would hide the steps.
  - {term: doublebee.height_scan, noise: 0.01, clip: [-1, 1]}
  - doublebee.wheel_contact
  - doublebee.goal
  - last_action
privileged: [doublebee.course]

terrain: doublebee.stairs
events: [doublebee.start, doublebee.steer, doublebee.meter, doublebee.settle]
objective: doublebee.climb
terminations:
  tilt_deg: 70
  height_m: -1
  kneel_tilt_deg: 32
  collapse: false
  also: [doublebee.rotor_strike, doublebee.strayed]

rewards:
  progress: {term: doublebee.progress, weight: 2}
  heading: {term: doublebee.heading_error, weight: -0.5}
  height_gain: {term: doublebee.height_gain, weight: 30}
  tilt: -1.2
  energy: {term: doublebee.energy, weight: -1.0e-3}
  action_rate: -0.035
  arrival: 250
  termination: -175
iterations: 250

settings:
  episode_s: 12
  # The paper's tyre coefficients, times its ground's 0.8.
  physics.friction: {default: [0.64, 0.96], nominal: 0.8}
  physics.dynamic_friction: {default: [0.56, 0.8], nominal: 0.8}
  physics.restitution: 0
  physics.added_mass_kg: {default: [-0.124, 0.124], nominal: 0}
  physics.com_shift_m: {default: [-0.01, 0.01], nominal: 0}
  physics.gain_scale: {default: [0.8, 1.2], nominal: 1, within: [0.01, 2], scope: world}
  physics.left_thrust_scale: {default: [0.8, 1.2], nominal: 1, within: [0, 2], scope: world}
  physics.right_thrust_scale: {default: [0.8, 1.2], nominal: 1, within: [0, 2], scope: world}
  # From the paper's simulated servo to its real one.
  physics.servo_speed_rad_s: {default: [2, 10], nominal: 2, within: [0.1, 100], scope: world}
  # Each leaves room for a suite to add ten steps.
  delay.action_steps: {default: [2, 4], within: [0, 14]}
  delay.rotor_steps: {default: [2, 5], within: [0, 15], whole: true, scope: world}
  reset.xy_m: 0.5
  reset.yaw_deg: [-3, 3]
  reset.lin_vel_m_s: 0
  reset.ang_vel_rad_s: 0
  reset.joint_vel_rad_s: 0
  reset.pitch_rad: {default: [-0.2, 0.2], nominal: 0, within: [-1, 1], scope: world}
  reset.roll_rad: {default: [-0.2, 0.2], nominal: 0, within: [-0.5, 0.5], scope: world}
  reset.thrust_ratio: {default: [0.24, 0.36], within: [0, 0.55], scope: world}
  push.interval_s: [3, 6]
  push.speed_m_s: {default: 0.05, nominal: 0}
  push.spin_rad_s: {default: 0.25, nominal: 0, within: [0, 10], scope: world}
  goal.ahead_m: {default: [1.6, 3.2], within: [0, 3.8], scope: task}
  goal.aside_m: {default: [-1, 1], within: [-3.8, 3.8], scope: task}
  goal.highest_m: {default: 0.205, within: [0, 10], scope: task}
  terrain.step_height_m: {default: 0.08, within: [0, 0.2], structural: true, scope: task}
  # Flights of narrow and of soft treads beside the even stairs, and the robots that train on each.
  terrain.varied: {default: false, structural: true, opt_in: true, scope: training}
  terrain.narrow_share: {default: 0, within: [0, 1], opt_in: true, scope: training}
  terrain.soft_share: {default: 0, within: [0, 1], opt_in: true, scope: training}
  terrain.curriculum: {default: true, scope: training}
  policy.thrust:
    default: learned
    scope: training
    choices: [learned, fixed_0.23, fixed_0.31, fixed_0.46, fixed_0.51, fixed_0.55, switch_0.31,
              switch_0.46]
without: [reward.lin_vel_variance, reward.yaw_rate_variance]
set: {ppo.normalize: true, ppo.init_std: 0.5}
