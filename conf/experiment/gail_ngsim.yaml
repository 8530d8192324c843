# @package _global_
# Clone the drivers of a highway in `data`, improve the clone by GAIL, and compare both with held-out humans.
defaults:
  - override /algorithm: gail
  - override /policy: kuefler
  - override /suite: realism
data: ???
steps: 3000
sampling: {batch_size: 256, balance: 0, shift_share: 0, new_speed_share: 0, augment: false, hardest_braking: 8}
validation: {rounds: 5, episodes: 200}
