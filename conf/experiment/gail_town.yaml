# @package _global_
# GAIL on the expert's demonstrations in towns.
defaults: [gail_waymo, override /suite: town, _self_]
data: null
hours: 2
expert_speed: 30
demonstrations: {steering_noise: 0}
algorithm:
  seats: [16, 16]
  seconds: 20.0
validation: {episodes: 32}
