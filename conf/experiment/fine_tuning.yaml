# @package _global_
# Clone the expert, then improve the clone by PPO among hazards while holding it near. init= starts from any run.
defaults:
  - override /algorithm: rl
  - override /policy: vector_mlp
  - override /suite: hazards
hours: 2
steps: 3000
expert_speed: 30
episodes: 400
demonstrations: {traffic: [regular], hazards: 3}
sampling: {batch_size: 256, augment: false, hardest_braking: 8}
validation: {rounds: 3, episodes: 16}
algorithm:
  start: clone
  guide: clone
  pull: 0.01
  iterations: 270
  drives: 48
  seconds: 40
  revisit: 20
  hold: 3
  last_noise: 0.6
  update: {learning_rate: 0.0003}
  rewards:
    progress: {speed: 8.3}
    comfort: {weight: 0.03}
