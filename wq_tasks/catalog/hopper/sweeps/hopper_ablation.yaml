# The paper's three ideas, each on and off, over three seeds. With no phase and no cost of power it
# is the paper's baseline.
task: Hopper-Velocity-v0
sim: newton
sampler: grid
repeats: 3
envs: 1024
iterations: 350
evaluation: {suite: hop_speeds, episodes: 2, every: 70}
pruning: {enabled: false}
space:
  reward.specific_energy: {choices: [2, 0]}
  reward.phase: {choices: [0.5, 0]}
  reward.wasted_power: {choices: [-0.08, 0]}
