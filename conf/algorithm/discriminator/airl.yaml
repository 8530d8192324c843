name: airl
hidden: [64, 64]
noise: 0.1
state_only: false
