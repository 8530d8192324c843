"""Run by traffic_speed.py in libsumo's environment. Prints car-steps per CPU-second, and the cars present."""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import libsumo
import sumolib

WALK_M = 8000


def write_routes(path, net, cars, rng):
    edges = [edge for edge in net.getEdges() if edge.allows("passenger") and edge.getLength() > 15]
    vehicles = []
    while len(vehicles) < cars:
        walk, length = rng.choices(edges, [edge.getLength() * edge.getLaneNumber() for edge in edges]), 0
        while length < WALK_M and (following := list(walk[-1].getAllowedOutgoing("passenger"))):
            walk.append(rng.choice(following))
            length += walk[-1].getLength()
        if length >= WALK_M:
            route = " ".join(edge.getID() for edge in walk)
            start = 'depart="0" departPos="random_free" departLane="free"'
            vehicles.append(f'<vehicle id="{len(vehicles)}" {start}><route edges="{route}"/></vehicle>')
    path.write_text(f"<routes>{''.join(vehicles)}</routes>")


def main():
    cars, warm_up, steps, seed = map(int, sys.argv[2:])
    with tempfile.TemporaryDirectory() as folder:
        net, routes = Path(folder, "town.net.xml"), Path(folder, "cars.rou.xml")
        quiet = ["--xml-validation", "never", "--no-warnings"]
        convert = [Path(sys.executable).with_name("netconvert"), "--opendrive-files", sys.argv[1], "-o", net]
        subprocess.run([*convert, "--offset.disable-normalization", "--no-turnarounds", *quiet], check=True)
        write_routes(routes, sumolib.net.readNet(str(net)), cars, random.Random(seed))
        options = ["--step-length", "0.1", "--collision.action", "warn", "--no-step-log", *quiet]
        libsumo.start(["sumo", "-n", str(net), "-r", str(routes), *options])
        for _ in range(warm_up):
            libsumo.simulationStep()
        present, start = 0, time.process_time()
        for _ in range(steps):
            libsumo.simulationStep()
            present += libsumo.vehicle.getIDCount()
        seconds = time.process_time() - start
        libsumo.close()
    print(present / seconds, present / steps)


if __name__ == "__main__":
    main()
