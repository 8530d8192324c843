# @package _global_
# Learn from `data` how its drivers follow: an LSTM on the speed, the gap and the leader's speed.
defaults:
  - override /policy: controls
  - override /suite: realism
data: ???
steps: 1500
policy:
  memory: {name: lstm, hidden: 32, window: 20, burn_in: 5}
sampling: {batch_size: 64, balance: 0, shift_share: 0, new_speed_share: 0.3, shift_speed: 1.5, augment: false, hardest_braking: 8}
validation: {rounds: 2, episodes: 100}
