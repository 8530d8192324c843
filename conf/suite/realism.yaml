# @package _global_
suite:
  name: realism
  split: auto  # what the source holds out, or else our test split; or all, train, validation, test
  seats: 1  # cars driven at once in each episode: a number, or all
  seconds: 20.0  # at most, of each episode
  others: react  # or replay
  newcomers: auto  # whether vehicles enter during an episode: true, false, or auto (only around a lone seat)
  beside: []  # more drivers for the table: runs' folders, or names such as constant_velocity
episodes: 500
