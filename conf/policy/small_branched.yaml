# Conditional imitation with a branch per command, small enough to train in minutes on two cores.
defaults:
  - blind
  - _self_
sensors:
  front: {name: camera, width: 160, height: 64, fov: 100, x: 0.5, y: 0, z: 1.6, yaw: 0, pitch: 0, mode: rgb}
