# @package _global_
suite:
  name: ring
  length: 230.0
  cars: 22
  automated: 1
  seconds: 900.0
  handover: 300.0  # seconds for which humans drive them all
episodes: 4
