# The small branched policy with nothing to see by.
sensors:
  speed: {name: speed}
  command: {name: command}
encoder:
  name: cnn
  convolutions: [[16, 4, 4], [32, 3, 2], [48, 3, 2], [64, 3, 2]]  # channels, kernel, stride
  image_features: 160
  speed_features: 32
head:
  name: branched
  shared: 128
  hidden: 48
  plan_weight: 0.3
