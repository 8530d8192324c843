# @package _global_
suite:
  name: roundabout
  cars: 12  # at most, besides the driver
episodes: 100
