# @package _global_
# GAIL in logs of towns, where the policy is told its route.
defaults:
  - gail_ngsim
  - override /policy: way_mlp
  - _self_
steps: 2000
sampling: {batch_size: 256}
suite: {others: replay}
algorithm:
  drives: 512
  seconds: 8.0
  sensors: {lane: null, beams: null, way: {name: way}}
