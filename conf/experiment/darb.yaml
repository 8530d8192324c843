# @package _global_
# DAgger that keeps only critical states, in a buffer of fixed size.
defaults:
  - dagger
algorithm:
  critical: 0.3
  buffer: 1.0
