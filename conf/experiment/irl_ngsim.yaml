# @package _global_
# Learn the reward of the drivers in `data`, and test the planner that maximises it among those held out.
defaults:
  - override /policy: irl
  - override /suite: logs
data: ???
validation:
  rounds: 1  # the weights are those that explain the humans best, however they drive
  episodes: 100
