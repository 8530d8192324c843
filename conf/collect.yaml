defaults:
  - collect_schema
  - sim: embedded
  - budget: full
