name: ppo
learning_rate: 0.0005
epochs: 2
minibatches: 8
clip: 0.2
most_kl: 0.02
