extends: WQ-Velocity-v0.yaml
summary: Follow forward and yaw commands, on bumps and slopes
terrain: rough
rewards: {track_yaw_rate: 0.5}
settings: {reward.yaw_rate_variance: 0.25}
