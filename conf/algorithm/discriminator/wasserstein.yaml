name: wasserstein
hidden: [64, 64]
noise: 0.0
penalty: 2.0
