defaults:
  - calibrate_schema
