"""Run every benchmark, or those named, each in its own process, and print each figure beside its target.

python benchmarks/run.py [NAME...]
"""

import subprocess
import sys
from pathlib import Path

NAMES = ("fitting", "cells", "scale", "method", "robustness", "views", "predicting", "wide", "lab")

if __name__ == "__main__":
    for name in sys.argv[1:] or NAMES:
        print(f"\n{name}", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
