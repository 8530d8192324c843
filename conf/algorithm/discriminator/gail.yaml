name: gail
hidden: [64, 64]
noise: 0.1
