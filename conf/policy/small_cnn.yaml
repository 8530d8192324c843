# A small network for one recorded camera.
sensors:
  front: {name: camera, width: 64, height: 48}
  speed: {name: speed}
  command: {name: command}
encoder:
  name: cnn
  convolutions: [[12, 3, 2], [16, 3, 2], [24, 3, 2], [32, 3, 2]]  # channels, kernel, stride
  rows: [0.41, 0.83]  # neither sky nor bonnet
  image_features: 64
  speed_features: 4
head:
  name: branched
  shared: 64
  hidden: 32
  plan_weight: 0
