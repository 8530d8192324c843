"""Run by gymnasium_speed.py in highway-env's environment. Prints simulated seconds per CPU-second."""

import sys
import time

import gymnasium
import highway_env  # noqa: F401  (it registers its environments)

IDLE = 1


def main():
    env, budget = gymnasium.make(sys.argv[1]), float(sys.argv[2])
    env.reset(seed=0)
    steps, start = 0, time.process_time()
    while time.process_time() - start < budget:
        steps += 1
        if any(env.step(IDLE)[2:4]):
            env.reset()
    print(steps / env.unwrapped.config["policy_frequency"] / (time.process_time() - start))


if __name__ == "__main__":
    main()
