# @package _global_
# Camera → occupancy → motion → the action of least expected cost, with uncertainty passed on at each stage.
policy:
  sensors:
    front: {name: camera, width: 160, height: 64, fov: 100}
    speed: {name: speed}
    command: {name: command}
    preference: {name: preference}
  encoder:
    name: joined
    parts:
      front:
        name: columns
        layers: [[16, 4, 4], [32, 3, 2]]  # channels, kernel, stride
        channels: 32
        further: [[48, 3, 2], [64, 3, 2]]
        hidden: [160]
    tasks:  # for a person to read
      segmentation: {name: segmentation, of: front, weight: 0.5, shrink: 4, hidden: 24, share: 0.25}
      depth: {name: depth, of: front, weight: 0.5, shrink: 4, hidden: 12, share: 0.25}
  head: {name: modular, camera: front, columns: 20, channels: "${policy.encoder.parts.front.channels}", caution: 3.5}
steps: 6000
sampling: {batch_size: 64, shift_share: 0.5, shift_metres: 1.0, shift_degrees: 10, new_speed_share: 0.3}
