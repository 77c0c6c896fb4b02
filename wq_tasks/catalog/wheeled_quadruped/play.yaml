# For watching a policy: few robots, and no noise or pushes.
envs: 32
settings: {noise.scale: 0, push.speed_m_s: 0}
