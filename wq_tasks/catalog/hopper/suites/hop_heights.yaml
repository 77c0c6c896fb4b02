# The hopper at each apex, in place and at speeds drawn from 0 to 2.5 m/s.
episodes: 100
set: {command: {forward_m_s: 0, standing_fraction: 0}}
scenarios:
  apex_0.6: {set: {command.apex_m: 0.6}}
  apex_1: {set: {command.apex_m: 1}}
  apex_1.4: {set: {command.apex_m: 1.4}}
  moving_apex_0.6: {set: {command: {apex_m: 0.6, forward_m_s: [0, 2.5]}}}
  moving_apex_1: {set: {command: {apex_m: 1, forward_m_s: [0, 2.5]}}}
  moving_apex_1.4: {set: {command: {apex_m: 1.4, forward_m_s: [0, 2.5]}}}
