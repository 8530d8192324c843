# @package _global_
# PPO from scratch: the pedals, and which lane to make for.
defaults: [cruise, override /suite: overtaking, _self_]
policy:
  encoder: {sees: [leader, lane, beside]}
  head: {steering: lanes}
algorithm:
  iterations: 100
  hold: 4
  rewards:
    following: null
    safety: {headway: 0.8}
    progress: {name: progress}
