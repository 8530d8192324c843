# @package _global_
suite:
  name: shift
  kinds: null  # besides clean: some of weather, town, blurred, blocked, moved and obstacle
  route_length: 200.0
episodes: 140
