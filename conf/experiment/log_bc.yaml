# @package _global_
# Clone every well-observed driver in `data`, and test by driving in the scenes that are held out.
defaults:
  - override /policy: vector_objects
  - override /suite: logs
data: ???
steps: 6000
sampling:
  batch_size: 256
  balance: 0.25
  augment: false
  pool_steps: 400_000
validation:
  episodes: 100
