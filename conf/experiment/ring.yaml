# @package _global_
# PPO from scratch: one car of 22 on a ring road learns to dissolve its waves, from its leader alone.
defaults: [cruise, override /suite: ring, _self_]
policy:
  head: {pedals: [1, 4], noise: 0.3}
validation: {episodes: 8}
algorithm:
  iterations: 60
  drives: 48
  seconds: 150
  hold: 10
  last_noise: 0.08
  rewards:
    following: null
    safety: {headway: 0.5}
    flow: {name: flow, weight: 0.3, evenness: 0.5}
    progress: {name: progress, weight: 0.5, speed: 3.5}
    comfort: {weight: 0.5}
