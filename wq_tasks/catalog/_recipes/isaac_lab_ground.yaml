# The rough ground of Isaac Lab 3.0.
terrain:
  term: mixed
  params:
    stairs_down: {share: 0.2, platform_m: 2.4}
    stairs_up: {share: 0.2, platform_m: 2.4}
    boxes: {share: 0.2}
    noise: {share: 0.2}
    slope_down: {share: 0.1}
    slope_up: {share: 0.1}
