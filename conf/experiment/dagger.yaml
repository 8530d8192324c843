# @package _global_
# Clone a few hours, then drive, let the expert label, and learn again, five times. Tested in dense traffic.
defaults:
  - override /algorithm: dagger
hours: 2
expert_speed: 30
steps: 13200
traffic: dense
sampling:
  batch_size: 64
  pedestrian_share: 0.3
  hardest_braking: 8
  caution: 0.4
  emphasis: 10.0
  pool_steps: 2_000_000
validation:
  rounds: 6
  episodes: 16
  traffic: dense
