# @package _global_
# The same in towns' logs, where the policy is told the route.
defaults:
  - gail_ngsim
  - override /policy: gail_objects
  - override /suite: logs
  - _self_
steps: 1500
algorithm:
  sensors:
    route: {name: route, points: 24, spacing: 3.0, behind: 4}
