defaults:
  - evaluate_schema
  - sim: embedded
  - suite: town
  - logger: none
  - budget: full
