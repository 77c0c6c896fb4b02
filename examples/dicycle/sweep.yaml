task: Dicycle-Velocity-v0
isaac_lab:
  module: dicycle_lab
  model: dicycle.xml
sim: physx
device: cpu
trials: 4
envs: 256
iterations: 40
evaluation: {episodes: 16, every: 10}

set:
  env.events.push.interval_range_s: [2, 4]
space:
  agent.algorithm.entropy_coef: {low: 1e-4, high: 2e-2, log: true}
  env.rewards.tilt.weight: {low: -5, high: -0.1, log: true}
  env.events.payload: {choices: [true, false]}
