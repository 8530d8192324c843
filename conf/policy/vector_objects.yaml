# Road users, stop lines and kerbs, placed along the route. It sees privileged state, and trains in a minute.
sensors:
  vectors: {name: vectors, agents: 16, lane_points: 0, stop_lines: 4, road_edges: 8}
  route: {name: route, points: 24, spacing: 3.0, behind: 4}
  speed: {name: speed}
  size: {name: size}
  command: {name: command}
encoder: {name: objects, hidden: 48, features: 128}
head: {name: pursuit, hidden: [64]}
