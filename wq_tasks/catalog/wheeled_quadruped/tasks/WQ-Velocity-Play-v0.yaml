extends: [WQ-Velocity-v0.yaml, ../play.yaml]
summary: Follow forward and yaw commands; no noise or pushes
