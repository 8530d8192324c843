name: town
route_length: 300.0
route_turns: 2
