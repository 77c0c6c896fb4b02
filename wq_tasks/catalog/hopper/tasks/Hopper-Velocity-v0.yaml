# Hop at a commanded speed and to a commanded apex, on as little power as will do.
# A rebuild of arXiv 2609.15399 from its abstract. docs/hopper.md says what is ours.
summary: Hop on a spring leg and four rotors, at a commanded speed and height

robot:
  model: ../hopper.xml
  verbatim: true
  joints: [leg]
  # No servo. The spring and its damper are the model's.
  damping: 0
  ranges: {viscous_friction: [1.6, 2.4]}
  self_collisions: false
  throttle_curve: {thrust_n: [0.0113, 0.8130, -0.2371], torque_nm: [0, 0, 0.0172]}
  # The same curve, with a throttle of 0 to 1 as 1000 to 2000 us.
  pwm_curve: [
    [0.0113, 1000], [0.0902, 1100], [0.1644, 1200], [0.2339, 1300], [0.2986, 1400], [0.3585, 1500],
    [0.4137, 1600], [0.4642, 1700], [0.51, 1800], [0.551, 1900], [0.5872, 2000]]
control_hz: 100
physics_hz: 500

actions:
  # Lift, roll, pitch and yaw. The least lift is the rotors' idle. With any less, small turns would
  # do nothing, which training's noise hides and a deployed policy does not survive.
  - drive: thrust
    scale: 0.145
    offset: 0.3
    mix: [[1, 0.8, 0.8, -0.5], [1, -0.8, 0.8, 0.5], [1, -0.8, -0.8, -0.5], [1, 0.8, -0.8, 0.5]]
action_clip: 2

commands: {forward_m_s: [-0.5, 2.8], yaw_rate_rad_s: 0, period_s: 15, period_spread_s: 10}

observations:
  - {term: hopper.level_velocity, noise: 0.02, scale: 0.5}
  - {term: base_ang_vel, noise: 0.05, scale: 0.3}
  - {term: projected_gravity, noise: 0.01, scale: [4, 4, 1]}
  - {term: base_height, noise: 0.01}
  - {term: joint_pos, noise: 0.001, scale: 30}
  - {term: command, scale: 0.5}
  - hopper.apex_command
  - {term: hopper.apex_gap, noise: 0.01, scale: 3}
  - {term: hopper.thrust, noise: 0.005, scale: 4}
privileged: [hopper.flight]
mirror:
  swap: {rear_left: rear_right, front_left: front_right}
  observations:
    level_velocity: {signs: [1, -1, 1]}
    thrust: {order: [1, 0, 3, 2]}
    apex_command: {}
    apex_gap: {}
    flight: {}

events: [hopper.start, hopper.follow_flight]
objective: hopper.hop
# Above this height nothing but the foot reaches the ground.
terminations: {tilt_deg: 90, height_m: 0.125, collapse: false}

rewards:
  speed: {term: hopper.speed, weight: 5, params: {within_m_s: 1}}
  apex: {term: hopper.apex, weight: 3, params: {within_m: 0.1}}
  # The paper's three ideas.
  specific_energy: {term: hopper.specific_energy, weight: 2, params: {within_m: 0.3}}
  phase: {term: hopper.phase, weight: 0.5}
  wasted_power: {term: hopper.wasted_power, weight: -0.08}
  spin: {term: hopper.spin, weight: -0.2}
  tilt: -0.3
  action_rate: -0.05
  termination: -100
iterations: 500
envs: 512

settings:
  episode_s: 15
  command.apex_m: {default: [0.55, 1.45], within: [0.35, 2], scope: task}
  physics.friction: {default: [1, 1.5], nominal: 1.5}
  physics.dynamic_friction: {default: [1, 1.5], nominal: 1.5}
  physics.restitution: 0
  physics.added_mass_kg: {default: [-0.005, 0.013], nominal: 0}
  physics.motor_strength: {default: [0.92, 1.05], nominal: 1}
  physics.spring_scale: {default: [0.9, 1.1], nominal: 1, within: [0.1, 3], scope: world}
  physics.lag_scale: {default: [0.8, 1.3], nominal: 1, within: [0, 10], scope: world}
  reset.lift_m: [0.3, 1.1]
  reset.joint_vel_rad_s: 0
  push.speed_m_s: 0
without: [reward.lin_vel_variance, reward.yaw_rate_variance]
set:
  ppo: {hidden: [128, 128], symmetric: true, init_std: 0.7, steps_per_env: 32, gamma: 0.993, lam: 0.97,
        desired_kl: 0.02, entropy_weight: 0, anneal: 0.3}
