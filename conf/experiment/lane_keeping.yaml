# @package _global_
# PPO from scratch: steer through bends, from the lane and the road ahead.
defaults: [cruise, override /suite: lane_keeping, _self_]
policy:
  sensors:
    route: {name: route, points: 6, spacing: 5.0, behind: 0}
  encoder: {sees: [lane]}
  head: {pedals: null, steering: wheel, grip: 7}
algorithm:
  iterations: 32
  discount: 0.95
  rewards:
    following: null
    centring: {name: centring}
