name: beta
first: 0.25
decay: 0.5
