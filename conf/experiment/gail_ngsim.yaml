# @package _global_
# Clone the drivers of a highway in `data`, improve the clone by GAIL, and compare both with held-out humans.
defaults:
  - override /algorithm: gail
  - override /policy: kuefler_lstm
  - override /suite: realism
data: ???
steps: 1000
sampling: {batch_size: 64, balance: 0, shift_share: 0, new_speed_share: 0, augment: false, hardest_braking: 8}
validation: {rounds: 4, episodes: 200}
