# The objective's chart draws the scenarios whose names hold a height.
episodes: 16
scenarios:
  height_11cm: {set: {goal.height_m: 0.11}}
  height_13cm: {set: {goal.height_m: 0.13}}
  height_17cm: {set: {goal.height_m: 0.17}}
  height_19cm: {set: {goal.height_m: 0.19}}
ladders:
  payload: [2, 5, 10]
