# @package _global_
# PPO from scratch: brake and swerve for a pedestrian. For braking alone, add policy.head.steering=lane.
defaults: [cruise, override /suite: emergency, _self_]
policy:
  sensors:
    vectors: {name: vectors, agents: 2, lane_points: 0, stop_lines: 0}
  encoder: {sees: [leader, lane, beside]}
  head: {steering: nudge, grip: 12}
demonstrations: {seconds: 16}
validation: {episodes: 100}
algorithm:
  iterations: 80
  drives: 256
  discount: 0.96
  rewards:
    following: null
    safety: {crash: 30}
    progress: {name: progress}
    comfort: {weight: 0.02}
