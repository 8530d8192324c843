"""How long each notebook takes at full size. The copies in `out` have their outputs."""

import argparse
import sys
import time
from pathlib import Path

import nbformat

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from notebook_runner import NOTEBOOKS, execute

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", default="12345", help="their numbers")
    parser.add_argument("--twice", action="store_true", help="in one kernel")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="their SIZE")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for path in (path for path in NOTEBOOKS if path.name[0] in args.only):
        began = time.perf_counter()
        nbformat.write(execute([path] * (1 + args.twice), args.out, args.set), args.out / path.name)
        print(f"{path.stem}: {(time.perf_counter() - began) / 60:.1f} minutes", flush=True)
