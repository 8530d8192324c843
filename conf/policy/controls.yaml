# The leader's gap and speed to the pedals, while it follows its lane. Tasks change what it sees and works.
sensors:
  neighbours: {name: neighbours}
  speed: {name: speed}
  command: {name: command}
encoder: {name: around, sees: [leader]}
head: {name: controls, hidden: [64, 64], pedals: [3, 8], steering: lane, grip: 5, noise: 0.4}
