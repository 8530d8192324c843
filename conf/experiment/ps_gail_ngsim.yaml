# @package _global_
# PS-GAIL (Bhattacharyya et al., 2018): one policy drives ever more of the cars, and is tested driving all.
defaults: [gail_ngsim, _self_]
algorithm:
  iterations: 100
  drives: 384
  seats: [4, 40]
  last_noise: 0.2  # the head of a queue must move off with no leader, and no noise, to prompt it
  discriminator: {noise: 0.3}
suite:
  seats: all
episodes: 100
