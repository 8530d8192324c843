# @package _global_
# DDPG (Lillicrap et al., 2015) on the wheel.
defaults:
  - override /algorithm: ddpg
  - override /policy: controls
  - override /suite: lane_keeping
hours: 0.5
steps: 300
demonstrations: {steering_noise: 0}
sampling: {batch_size: 256, augment: false}
validation: {rounds: 15, episodes: 20}
policy:
  sensors:
    route: {name: route, points: 6, spacing: 5.0, behind: 0}
  encoder: {sees: [lane]}
  head: {pedals: null, steering: wheel, grip: 7, squashed: true}
algorithm:
  rewards:
    progress: null
    centring: {name: centring}
