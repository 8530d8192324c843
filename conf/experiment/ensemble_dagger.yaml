# @package _global_
# DAgger that asks the expert, and hands it the wheel, only where an ensemble disagrees.
defaults:
  - dagger
  - override /algorithm/gate: alarm
policy:
  monitor: {name: ensemble, tolerance: 0.5, share: 0.27, hidden: 64, members: 5}
fallback: true
