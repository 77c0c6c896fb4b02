extends: WQ-Balance-v0.yaml
summary: Stand still on the rear wheels, on bumps and slopes
terrain: rough
iterations: 1500
