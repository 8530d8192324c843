# Kuefler et al. (2017): the lane and range beams to acceleration and turn rate. It is not told the route.
sensors:
  lane: {name: lane}
  beams: {name: beams}
  speed: {name: speed}
  command: {name: command}
encoder: {name: mlp, hidden: [64, 64], command: false}
head: {name: turn_rate, hidden: []}
