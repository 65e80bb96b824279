"""Set up a virtual environment beside this file, then open the quickstart or run the tests.

python run.py lab
python run.py test [pytest's arguments]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# Each command is also the name of the extra that it needs.
COMMANDS = {
    "lab": ["jupyterlab", "notebooks/quickstart.ipynb"],
    "test": ["pytest", "--numprocesses", "2", "--dist", "loadfile"],
}


def main() -> int:
    command, *arguments = sys.argv[1:] or [""]
    if command not in COMMANDS:
        sys.exit(__doc__)
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True, symlinks=os.name != "nt")
    print(f"Installing jupyter_stack[{command}] into {ROOT / '.venv'}. The first time takes a few minutes.", flush=True)
    install = [PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".[{command}]"]
    os.environ["PATH"] = f"{PYTHON.parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.call(install, cwd=ROOT) or subprocess.call(
        [PYTHON, "-m", *COMMANDS[command], *arguments], cwd=ROOT
    )


if __name__ == "__main__":
    sys.exit(main())
