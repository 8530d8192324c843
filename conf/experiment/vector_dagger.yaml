# @package _global_
# DAgger from state instead of pictures, in regular traffic. It draws about 2.7 samples for each label.
defaults:
  - override /policy: vector_mlp
  - override /algorithm: dagger
hours: 4.25  # 16 worlds of 16 seats: one full batch
expert_speed: 30
steps: 3200
demonstrations:
  traffic: [regular]
algorithm:
  hours: 4.25
sampling:
  batch_size: 512
  emphasis: 10.0
  augment: false
validation:
  rounds: 4
