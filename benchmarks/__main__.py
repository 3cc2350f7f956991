"""Time everything on the CPU: each benchmark in turn, in a process of its own."""

import subprocess
import sys

from benchmarks.common import parser

TIMED = ("text", "interfaces", "preparation", "training", "extractive", "generation", "bart")

for name in parser(__doc__, TIMED).parse_args().only:
    print(f"\n## {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
