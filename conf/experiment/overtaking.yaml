# @package _global_
# PPO on the pedals, and on which lane to make for. From scratch it settles behind the first slow car, so it
# starts from a clone, which seldom passes either.
defaults: [cruise, override /suite: overtaking, _self_]
policy:
  encoder: {sees: [leader, lane, beside]}
  head: {steering: lanes, noise: 0.5}
sampling: {new_speed_share: 0}
algorithm:
  start: clone
  iterations: 48
  hold: 5
  discount: 0.97
  last_noise: 0.3
  rewards:
    following: null
    safety: {crash: 8, headway: 0.8}
    progress: {name: progress}
