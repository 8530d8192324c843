# @package _global_
# The supervised actor-critic (Zhao et al., 2013): the expert drives at first, and the actor learns from it too.
defaults: [cruise, _self_]
algorithm: {start: clone, guide: supervisor, iterations: 40, pull: 0.1}
