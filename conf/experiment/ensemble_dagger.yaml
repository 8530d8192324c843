# @package _global_
# DAgger that asks the expert, and hands it the wheel, only where an ensemble disagrees.
defaults:
  - dagger
  - override /algorithm/gate: alarm
policy:
  monitor: {name: ensemble, members: 5, hidden: 64, spread: 0.06, tolerance: 0.3}
fallback: true
