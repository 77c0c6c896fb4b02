# DoubleBee on stairs of one height, as in its paper: the robot as built, with its delays, no noise.
episodes: 200
set: {noise.scale: 0}
scenarios:
  step_3cm: {ground: {steps_cm: [3, 3, 3, 3, 3, 3]}}
  step_4cm: {ground: {steps_cm: [4, 4, 4, 4, 4, 4]}}
  step_5cm: {ground: {steps_cm: [5, 5, 5, 5, 5, 5]}}
  step_6cm: {ground: {steps_cm: [6, 6, 6, 6, 6, 6]}}
  step_7cm: {ground: {steps_cm: [7, 7, 7, 7, 7, 7]}}
  step_8cm: {ground: {steps_cm: [8, 8, 8, 8, 8, 8]}}
