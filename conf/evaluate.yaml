defaults:
  - evaluate_schema
  - sim: embedded
  - suite: town
  - budget: full
