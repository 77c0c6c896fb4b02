# The published recipe as it is, on three seeds.
task: WQ-Velocity-Rough-v0
sim: newton
trials: 3
repeats: 3
pruning: {enabled: false}
