# One change to the hopper at a time, at speeds drawn from 0 to 2.5 m/s and an apex of 1 m.
episodes: 50
set: {command: {apex_m: 1, forward_m_s: [0, 2.5], standing_fraction: 0}}
ladders:
  payload: [0.01, 0.02, 0.03, 0.04, 0.05]
scenarios:
  baseline:
  spring_60: {set: {physics.spring_scale: 0.6}}
  spring_80: {set: {physics.spring_scale: 0.8}}
  spring_125: {set: {physics.spring_scale: 1.25}}
  spring_150: {set: {physics.spring_scale: 1.5}}
  damping_0.6: {set: {physics.joint.leg.viscous_friction: 0.6}}
  damping_1.3: {set: {physics.joint.leg.viscous_friction: 1.3}}
  damping_3: {set: {physics.joint.leg.viscous_friction: 3}}
  lag_50: {set: {physics.lag_scale: 0.5}}
  lag_150: {set: {physics.lag_scale: 1.5}}
  lag_200: {set: {physics.lag_scale: 2}}
