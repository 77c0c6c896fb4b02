extends: WQ-Balance-v0
set: {episode_s: 4, ppo: {hidden: [32, 32], normalize: true, steps_per_env: 16}}
