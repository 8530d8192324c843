# @package _global_
# DAgger that asks the expert, and hands it the wheel, only where a safety classifier foresees a mistake.
defaults:
  - dagger
  - override /algorithm/gate: alarm
policy:
  monitor: {name: safety, hidden: 64, tolerance: 0.3, probability: 0.3}
fallback: true
