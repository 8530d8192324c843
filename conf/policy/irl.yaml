# @package _global_
# A planner that scores candidate trajectories by a few weights, which cloning fits by maximum-entropy
# inverse RL. It sees privileged state.
policy:
  sensors:
    neighbours: {name: neighbours}
    command: {name: command}
  encoder: {name: candidates}
  head:
    name: max_entropy
    fixed: {collision: -10}  # people hardly ever show what a crash is worth to them
steps: 600
sampling: {batch_size: 256, balance: 0, shift_share: 0, new_speed_share: 0, augment: false}
algorithm: {learning_rate: 0.3, weight_decay: 0.0005}
