# What Hydra's launchers see of a sweep: the number of a job. They write no files of their own.
defaults:
  - _self_
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none
job: 0
hydra:
  job:
    name: drive-il
  output_subdir: null
  sweep:
    subdir: .
