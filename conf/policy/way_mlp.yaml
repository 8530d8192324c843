# A few numbers about the route, the leader and the follower, to acceleration and turn rate.
sensors:
  way: {name: way}
  speed: {name: speed}
  command: {name: command}
encoder: {name: mlp, hidden: [64, 64], command: false}
head: {name: turn_rate, hidden: []}
