# @package _global_
# A modular policy that knows when it does not know, tested under shift with and without its fallback.
defaults:
  - town_bc
  - override /policy: modular
  - override /suite: shift
policy:
  uncertainty: {name: ensemble, members: 3, share: 0.03}
demonstrations: {hazards: 0.7}
fallback: true
