defaults:
  - bc  # its settings, with `steps` and `sampling`, train the clone
  - update: ppo
  - _self_
name: rl
start: scratch  # or clone
iterations: 60  # each explores, and then trains the critic and the policy
drives: 128  # in each iteration
seconds: 60.0  # at most, of a drive
seats: 8  # cars that the policy drives in one town
revisit: 0  # an episode that ended in a crash is drawn 1 + this times as often, until it does not
hold: 1  # steps for which an action is held while exploring
last_noise: 0.15  # the head's noise is narrowed to this
discount: 0.98  # for each action
smoothing: 0.9  # GAE's λ
guide: none  # clone: stay near where it started. supervisor: the expert drives at first, and hands over by degrees
pull: 0.03  # towards the guide's actions
sensors: {}  # for the critic, besides what the policy and the rewards read
critic: {hidden: [64, 64], learning_rate: 0.003, steps: 48}
update: {learning_rate: 0.003, epochs: 2, most_kl: 0.05}
rewards:  # null leaves a term out
  safety: {name: safety, crash: 20, headway: 0}
  progress: {name: progress, weight: 1}
  comfort: {name: comfort, weight: 0.1}
