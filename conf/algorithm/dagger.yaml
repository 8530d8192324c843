defaults:
  - bc
  - gate: beta
  - _self_
name: dagger
hours: 3.0  # of rollouts, before each round but the first
restart: warm  # or fresh
critical: null  # a deviation: learn only from the states where the learner was further off
buffer: null  # limit the labels to this many times the demonstrations'
