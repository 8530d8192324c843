# @package _global_
suite:
  name: lane_keeping
episodes: 40
