defaults:
  - bc  # its settings, with `steps` and `sampling`, train a clone to compare with
  - _self_
name: off_policy
method: dqn
start: scratch
iterations: 30
actions: 1500  # taken in each iteration
drives: 16  # side by side
seconds: 60.0  # at most, of a drive
hold: 1  # steps for which an action is held while exploring
noise: [0.3, 0.03]  # the share of random actions, at first and from halfway on
dropped: 0.2  # the share of episodes, the worst by return, that are kept out of the replay
pretraining: {actions: 8000, steps: 1500}  # the expert's, and of the fit to those; or null
options:  # for Stable-Baselines3
  learning_rate: 0.001
  gamma: 0.95
  batch_size: 128
  buffer_size: 100000
  learning_starts: 1000
  train_freq: 1
  gradient_steps: 2
  target_update_interval: 400
rewards:
  safety: {name: safety, crash: 20, headway: 0}
  progress: {name: progress, weight: 1}
  comfort: {name: comfort, weight: 0.1}
