# @package _global_
# DQN with expert pre-training and a filtered replay (Xia et al., 2016), on nine angles of the wheel.
defaults:
  - override /algorithm: dqn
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
  head: {pedals: null, steering: wheel, grip: 7, levels: 9}
algorithm:
  rewards:
    progress: null
    centring: {name: centring}
