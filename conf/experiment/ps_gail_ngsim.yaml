# @package _global_
# PS-GAIL (Bhattacharyya et al., 2018): one policy drives ever more of the cars, and is tested driving all.
defaults: [gail_ngsim, _self_]
algorithm:
  seats: [4, 40]
suite:
  seats: all
episodes: 100
