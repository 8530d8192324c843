# @package _global_
suite:
  name: emergency
episodes: 300
