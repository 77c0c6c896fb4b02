extends: [WQ-Balance-Rough-v0.yaml, ../play.yaml]
summary: Stand still on the rear wheels, on bumps and slopes; no noise or pushes
