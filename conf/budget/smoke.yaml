# Seconds of work, to try a config. Its scores mean nothing.
hours: 0.1
steps: 12
episodes: 4
episode_seconds: 10.0
rounds: 3
