extends: WQ-Velocity-v0
set: {episode_s: 5, ppo: {hidden: [48, 48], normalize: true}}
