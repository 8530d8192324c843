# @package _global_
# RAIL (Bhattacharyya et al., 2019): PS-GAIL with penalties, in units of the imitation reward's spread.
defaults: [ps_gail_ngsim, _self_]
algorithm:
  rewards:
    penalty: {name: rail, collision: 100, off_road: 100, braking: 2}
    nearness: {name: nearness, weight: 5, metres: 1.5}
