name: intervention
tolerance: 1.0
hold_s: 1.0
