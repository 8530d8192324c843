# @package _global_
# Clone every well-observed driver in `data`, and test by driving in the scenes that are held out.
defaults:
  - override /policy: vector_objects
  - override /suite: logs
data: ???
steps: 1800
sampling:
  batch_size: 256
  balance: 0
  new_speed_share: 0.8
  shift_speed: 4
  shift_ahead_metres: 9
  mirror_state_share: 0.5
  augment: false
  pool_steps: 400_000
validation:
  episodes: 100
