# @package _global_
suite:
  name: overtaking
episodes: 100
