# The courses of DoubleBee's hardware trials, and the weaknesses that its paper names. Sensors are
# noisy, the goal is past the last step, and `arrived` means the whole course, ending upright.
episodes: 100
ground: {steps_cm: [6, 6]}
set:
  reset.xy_m: 0.1
  goal: {ahead_m: 2.3, aside_m: 0, highest_m: 1}
scenarios:
  two_steps:
  three_close_steps:
    ground: {steps_cm: [6, 7, 8], tread_cm: 20}
  two_ramps:
    ground: {ramps_deg: 12.9}
    set: {goal.ahead_m: 3.1}
  soft_second_step:
    ground: {steps_cm: [8, 9], soft_top: true}
  approach_15deg:
    set: {goal.aside_m: 0.62}
  approach_30deg:
    set: {goal.aside_m: 1.33}
  lean_forward_20deg:
    set: {reset.pitch_rad: 0.35}
  lean_back_20deg:
    set: {reset.pitch_rad: -0.35}
