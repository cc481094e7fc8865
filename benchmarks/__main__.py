"""``python -m benchmarks [NAME ...]`` runs those benchmarks; by default, the main three."""

import subprocess
import sys

for name in sys.argv[1:] or ["kernel", "features", "engines"]:
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
