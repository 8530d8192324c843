name: bc
learning_rate: 0.003
weight_decay: 0.05
