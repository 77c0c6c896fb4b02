extends: [WQ-Balance-v0.yaml, ../play.yaml]
summary: Stand still on the rear wheels; no noise or pushes
