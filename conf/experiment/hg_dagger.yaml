# @package _global_
# DAgger in which the expert watches and steps in, and only those stretches are labelled.
defaults:
  - dagger
  - override /algorithm/gate: intervention
