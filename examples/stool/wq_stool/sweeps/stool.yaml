task: Stool-Height-v0
sim: mujoco
trials: 3
evaluation: {suite: heights, episodes: 16, every: 15}
pruning: {enabled: false}
space:
  reward.action_rate: {low: -1, high: -0.01, log: true}
