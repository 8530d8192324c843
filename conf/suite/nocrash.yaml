defaults:
  - town
  - _self_
name: nocrash
