# @package _global_
# PPO from scratch: the pedals, among the nearest cars.
defaults: [cruise, override /suite: roundabout, _self_]
policy:
  sensors:
    vectors: {name: vectors, agents: 3, lane_points: 0, stop_lines: 1}
  encoder: {sees: [leader, lane]}
algorithm:
  iterations: 80
  hold: 4
  rewards:
    following: null
    safety: {crash: 30, headway: 0.8}
    progress: {name: progress}
