# Physics-informed car following (Mo et al., 2021). With head.trust=1 it is a plain network.
sensors:
  neighbours: {name: neighbours}
  speed: {name: speed}
  command: {name: command}
encoder: {name: around, sees: [leader]}
head: {name: physics, hidden: [60, 60, 60], law: idm, trust: 0.7}
