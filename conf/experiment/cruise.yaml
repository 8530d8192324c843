# @package _global_
# PPO from scratch: follow a leader on a dry road, and be tested on a wet one too. A clone is kept to compare with.
defaults:
  - override /algorithm: rl
  - override /policy: controls
  - override /suite: cruise
hours: 1
steps: 600
demonstrations: {steering_noise: 0}
sampling: {batch_size: 256, shift_share: 0, augment: false, hardest_braking: 8}
validation: {rounds: 4, episodes: 32}
algorithm:
  iterations: 48
  hold: 2
  rewards:
    progress: null
    following: {name: following}
