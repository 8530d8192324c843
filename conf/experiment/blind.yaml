# @package _global_
# Quickstart without its camera: a control, to show that the suite cannot be driven blind.
defaults:
  - quickstart
  - override /policy: blind
