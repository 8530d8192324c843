# @package _global_
# DAgger that asks the expert, and hands it the wheel, only where a safety classifier foresees a mistake.
defaults:
  - dagger
  - override /algorithm/gate: alarm
policy:
  monitor: {name: safety, tolerance: 0.5, share: 0.27, hidden: 64}
fallback: true
