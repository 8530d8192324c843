# @package _global_
# Learn from `data` how its drivers follow: a network, trained jointly with a law.
defaults:
  - override /policy: physics
  - override /suite: realism
data: ???
steps: 1500
sampling: {batch_size: 256, balance: 0, shift_share: 0, new_speed_share: 0, augment: false, hardest_braking: 8}
validation: {rounds: 1, episodes: 100}
