# Metres, seconds, km/h, m/s² and degrees. docs/hazards.md describes each word.

lead_brakes:
  site: road
  actors:
    - steps:
        - {lead: {metres: [5, 7], seconds: [1.2, 1.5]}, rate: 5}
        - {when: {metres: [0, 10], seconds: 1.3, braking: 7}, speed: 0, rate: [6, 8]}
        - {when: {after: [5, 7]}, speed: limit, rate: 2}

cut_in:
  - site: road
    actors:
      - lane: beside
        start: -40
        steps:
          - {lead: {metres: [4, 6], seconds: [0.6, 0.9]}, rate: 5}
          - {when: {metres: [4, 12], seconds: 1.3}, speed: [6, 10], rate: [3, 4], join: [1.8, 2.5]}
          - {when: {after: [5, 7]}, speed: limit, rate: 2, join: 1}
  - site: road
    actors:
      - lane: kerb
        start: 2
        steps:
          - {when: {metres: 3, seconds: [1.0, 1.3], braking: 5}, speed: [8, 11], rate: 3, join: 1.5}
          - {when: {after: [5, 6]}, speed: limit, rate: 2, join: 1}

hidden_pedestrian:
  site: road
  actors:
    - kind: pedestrian
      lane: across
      start: -2.9
      steps:
        - {when: {metres: 2, seconds: [1.1, 1.4], braking: 5.5}, speed: [6, 9], rate: 6}
        - {when: {reached: [-0.9, 0]}, speed: 0, rate: 6}
        - {when: {after: [2, 3.5]}, speed: [4, 6]}
    - {kind: van, lane: kerb, start: [-4.2, -3.6]}

red_light_runner:
  - site: junction
    signal: light
    actors:
      - {lane: crossing, start: [-45, -38], steps: [meet: [30, 45]]}
  - site: junction
    signal: none
    fallback: true
    actors:
      - {lane: crossing, start: [-45, -38], steps: [meet: [30, 45]]}

unprotected_turn:
  site: turn
  lights: both
  actors:
    - {lane: oncoming, start: [-50, -42], count: [2, 4], steps: [meet: [30, 45]]}

blocked_lane:
  - site: road
    lights: both
    two_way: true
    actors:
      - {start: 0, aside: [0.5, 0.9], askew: [-12, 12]}
      - {lane: oncoming, start: [-50, -42], count: [1, 3], steps: [meet: [30, 45]]}
  - site: road
    actors:
      - {start: 0, aside: [0.5, 0.9], askew: [-12, 12]}
      - {lane: beside, start: [-60, -50], count: [1, 2], steps: [meet: [30, 45]]}

merge:
  site: merge
  lights: dark
  actors:
    - {lane: joining, start: [-50, -42], count: [2, 4], steps: [meet: [30, 45]]}

pushed_off_lane:
  - site: road
    push: {aside: [0.8, 1.3], drift: [1.5, 2.5]}
  - site: road
    push: {aside: [-1.8, -1.2], drift: [-3, -2]}
