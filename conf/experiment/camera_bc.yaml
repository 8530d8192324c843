# @package _global_
# Clone a human driver from the recorded frames in `data`, and measure the errors on held-out ones.
defaults:
  - override /policy: small_cnn
data: ???
steps: 1500
episodes: 1000
sampling:
  batch_size: 32
  balance: 0
