"""What the plugin adds to a pytest run that does not use it. Run: python benchmarks/idle.py"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROUNDS = 15
SUITE = "import pytest\n@pytest.mark.parametrize('n', range({}))\ndef test_nothing(n): pass\n"


def cpu_seconds(directory: str, *options: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-m", "pytest", "-q", *options]
    subprocess.run(command, cwd=directory, env=environment, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    print("| tests | without the plugin | with it | added (median of paired runs) |")
    print("|---|---|---|---|")
    for count in (1, 1000):
        with tempfile.TemporaryDirectory() as directory:
            Path(directory, "test_idle.py").write_text(SUITE.format(count))
            cpu_seconds(directory)  # fills the bytecode caches
            pairs = [
                (cpu_seconds(directory, "-p", "no:twoscale"), cpu_seconds(directory))
                for _ in range(ROUNDS)
            ]
        without, loaded = map(statistics.median, zip(*pairs, strict=True))
        added = statistics.median(on / off - 1 for off, on in pairs)
        print(f"| {count} | {without:.3f} s | {loaded:.3f} s | {added:+.1%} |")


if __name__ == "__main__":
    main()
