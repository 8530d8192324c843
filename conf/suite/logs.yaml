# @package _global_
suite:
  name: logs
  split: auto  # what is held out, if the source or the driver holds anything out; or all, train, validation, test
  others: replay  # or react
  seconds: 20.0  # at most, of each episode
episodes: 500
