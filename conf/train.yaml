defaults:
  - train_schema
  - sim: embedded
  - suite: town
  - policy: small_branched
  - algorithm: bc
  - budget: full
  - experiment: quickstart
