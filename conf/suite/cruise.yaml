# @package _global_
suite:
  name: cruise
episodes: 100
