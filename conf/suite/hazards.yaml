# @package _global_
suite:
  name: hazards
  file: null # a YAML file of your own hazards, in place of the built-in ones
  kinds: null # a name or a list of names, from either
traffic: empty # so that a score is about the hazard alone
