defaults:
  - bc  # its settings, with `steps` and `sampling`, train the clone
  - update: ppo
  - discriminator: gail
  - _self_
name: gail
start: clone  # or scratch
iterations: 150  # each explores, and then trains the discriminator, the critic and the policy
drives: 256  # in each iteration
seconds: 20.0  # of a drive
seats: [1, 1]  # cars that the policy drives in one world, in the first round and in the last
last_noise: 1.0  # the head turn_rate's noise is narrowed to this share of the demonstrations' spread
discount: 0.99
smoothing: 0.9  # GAE's λ
sensors:  # all that the discriminator and the critic see, besides the speed
  lane: {name: lane}
  beams: {name: beams}
judging: {learning_rate: 0.002, steps: 8, batch_size: 512}
critic: {hidden: [64, 64], learning_rate: 0.002, steps: 16}
rewards:
  imitation: {name: imitation}
metrics: {}
