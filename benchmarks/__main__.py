"""Run the benchmarks, each in its own process with one thread, and print their tables.

python -m benchmarks [GROUP_OR_NAME ...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

GROUPS = {
    "speed": ["poincare_1d", "poincare_2d", "example_cost", "idle"],
    "cost": ["calls", "kernels", "scaling", "workers"],
    "trust": ["false_alarms", "error_bars", "laws", "certificates"],
    "search": ["conjectures", "catalogue", "open_question"],
}
NAMES = [name for names in GROUPS.values() for name in names]
RESUMABLE = {"conjectures", "catalogue"}
"""These take the path of a log. Here it is a fresh one, so that no old result is reported."""
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__.splitlines()[0])
    parser.add_argument("chosen", nargs="*", metavar="NAME", help=", ".join([*GROUPS, *NAMES]))
    names = [
        name for one in parser.parse_args().chosen or GROUPS for name in GROUPS.get(one, [one])
    ]
    if unknown := set(names) - set(NAMES):
        parser.error(f"there is no benchmark named {unknown.pop()}")
    failed = []
    with tempfile.TemporaryDirectory() as logs:
        for name in names:
            print(f"\n## {name}\n", flush=True)
            log = [Path(logs, name)] if name in RESUMABLE else []
            command = [sys.executable, "-m", f"benchmarks.{name}", *log]
            if subprocess.run(command, env=os.environ | ONE_THREAD).returncode:
                failed.append(name)
    sys.exit(f"These failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
