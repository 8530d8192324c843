name: ppo
learning_rate: 0.0005
epochs: 1
minibatches: 16
clip: 0.2
most_kl: 0.02
