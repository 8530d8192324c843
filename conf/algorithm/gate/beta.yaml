name: beta
first: 0.5
decay: 0.5
