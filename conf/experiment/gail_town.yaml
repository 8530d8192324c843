# @package _global_
# GAIL on the expert's demonstrations in towns.
defaults: [gail_ngsim, override /policy: way_mlp, override /suite: town, _self_]
data: null
hours: 2
expert_speed: 30
demonstrations: {steering_noise: 0}
steps: 2000
sampling: {batch_size: 256}
algorithm:
  seats: [16, 16]
  sensors: {lane: null, beams: null, way: {name: way}}
validation: {episodes: 32}
