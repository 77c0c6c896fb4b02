# The rough ground of mjlab 1.6.
terrain:
  term: mixed
  params:
    flat: {share: 0.2}
    stairs_down: {share: 0.2, rise_m: [0, 0.1]}
    stairs_up: {share: 0.2, rise_m: [0, 0.1]}
    slope_down: {share: 0.1, grade: [0, 1]}
    slope_up: {share: 0.1, grade: [0, 1]}
    noise: {share: 0.1}
    waves: {share: 0.1}
