# The nearest road users, a stop line and the route, as one row of numbers. It sees privileged state.
sensors:
  vectors: {name: vectors, agents: 6, lane_points: 0, stop_lines: 1}
  route: {name: route, points: 10, spacing: 3.0, behind: 0}
  speed: {name: speed}
  command: {name: command}
encoder: {name: mlp, hidden: [192, 128]}
head: {name: regression, hidden: [64]}
