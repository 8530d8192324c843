# A small network for one recorded camera.
sensors:
  front: {name: camera, width: 64, height: 32}
  speed: {name: speed}
  command: {name: command}
encoder:
  name: cnn
  convolutions: [[16, 4, 2], [24, 3, 2], [32, 3, 2], [32, 3, 2]]  # channels, kernel, stride
  image_features: 64
  speed_features: 4
head:
  name: branched
  shared: 64
  hidden: 32
  plan_weight: 0
