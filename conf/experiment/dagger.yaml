# @package _global_
# Clone a few hours, then drive, let the expert label, and learn again, five times. Tested in dense traffic.
defaults:
  - override /algorithm: dagger
hours: 3
expert_speed: 30
steps: 9000
traffic: dense
sampling:
  pedestrian_share: 0.15
  emphasis: 10.0
  pool_steps: 2_000_000
validation:
  rounds: 6
  traffic: dense
