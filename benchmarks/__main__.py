"""What lineage costs a job here and with the peers: python -m benchmarks"""

import subprocess
import sys

for name, *options in (["overhead"], ["overhead", "--listener"], ["memory"], ["sql"], ["cold"]):
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *options], check=True)
