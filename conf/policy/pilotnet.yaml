# @package _global_
# PilotNet (Bojarski et al., 2016), with the speed as one more input and acceleration as a second output.
# It is not told the route.
policy:
  sensors:
    front: {name: camera, width: 200, height: 66, fov: 100}
    speed: {name: speed}
    command: {name: command}
  encoder:
    name: joined
    parts:
      front:
        name: convolutions
        layers: [[24, 5, 2], [36, 5, 2], [48, 5, 2], [64, 3, 1], [64, 3, 1]]  # channels, kernel, stride
        padded: false
        batch_norm: false
        yuv: true
        elu: true
      speed: {name: numbers, hidden: [128]}  # as one number beside 1,152, it would go unheard
  head: {name: regression, hidden: [100, 50, 10]}
steps: 1500
sampling: {batch_size: 48, side_camera_share: 0.5}
algorithm: {learning_rate: 0.0005}
