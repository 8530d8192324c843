name: trpo
most_kl: 0.01
damping: 0.1
