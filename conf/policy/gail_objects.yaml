# `vector_objects`, smaller and with a head that can explore.
sensors:
  vectors: {name: vectors, agents: 8, lane_points: 0, stop_lines: 2, road_edges: 4}
  route: {name: route, points: 24, spacing: 3.0, behind: 4}
  speed: {name: speed}
  size: {name: size}
  command: {name: command}
encoder: {name: objects, hidden: 32, features: 64}
head: {name: turn_rate}
