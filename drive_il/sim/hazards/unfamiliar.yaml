# For suite=shift alone, so that no demonstration shows one.

obstacle:
  site: road
  lights: both
  two_way: true
  actors:
    - {kind: obstacle, start: 0, aside: [0.3, 0.7], askew: [-20, 20]}
