defaults:
  - bc
  - _self_
name: off_policy  # its settings are as in dqn.yaml
method: ddpg  # or td3
start: scratch
iterations: 30
actions: 1500
drives: 16
seconds: 60.0
hold: 1
noise: [0.3, 0.1]  # the spread of the Gaussian noise on its choices
dropped: 0
pretraining: null
options: {learning_rate: 0.001, gamma: 0.95, batch_size: 128, buffer_size: 100000, learning_starts: 1000, gradient_steps: 2}
rewards:
  safety: {name: safety, crash: 20, headway: 0}
  progress: {name: progress, weight: 1}
  comfort: {name: comfort, weight: 0.1}
