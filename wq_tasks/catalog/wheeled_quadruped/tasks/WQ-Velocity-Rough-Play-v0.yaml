extends: [WQ-Velocity-Rough-v0.yaml, ../play.yaml]
summary: Follow forward and yaw commands, on bumps and slopes; no noise or pushes
settings: {terrain.curriculum: false}
