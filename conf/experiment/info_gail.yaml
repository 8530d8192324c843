# @package _global_
# InfoGAIL (Li et al., 2017): the policy is given a code, and is paid for making it recognisable.
defaults: [gail_ngsim, override /policy: kuefler, _self_]
policy:
  sensors:
    style: {name: style, count: 2}
algorithm:
  iterations: 60
  rewards:
    styles: {name: styles, weight: 8.0, hidden: [32]}  # with a weight of 2, the codes often stay alike
