# The hopper at each speed, with an apex of 1 m: the robot as built, with its sensors' noise.
episodes: 100
set: {command: {apex_m: 1, standing_fraction: 0}}
scenarios:
  speed_0: {set: {command.forward_m_s: 0}}
  speed_0.5: {set: {command.forward_m_s: 0.5}}
  speed_1: {set: {command.forward_m_s: 1}}
  speed_1.5: {set: {command.forward_m_s: 1.5}}
  speed_2: {set: {command.forward_m_s: 2}}
  speed_2.5: {set: {command.forward_m_s: 2.5}}
