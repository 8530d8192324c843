defaults:
  - train_schema
  - sim: embedded
  - suite: town
  - algorithm: bc
  - policy: small_branched  # after the algorithm, whose learning rate it may set
  - logger: none
  - budget: full
  - experiment: quickstart
