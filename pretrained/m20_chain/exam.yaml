# What picks each link's checkpoint.
ground: flat
scenarios:
  nominal: {}
ladders:
  stairs_up: [9.5, 14]
