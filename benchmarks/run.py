"""python benchmarks/run.py CORPORA [PART [CASE...]]

Runs every part, or one part, or some of its cases. `docs/benchmarks.md` has the method and the results.
"""

import importlib
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

from common import print_machine_info
from peer_client import find_interpreter

from docembed import DocembedWarning

PARTS = [
    "documents",
    "words",
    "quality",
    "classification",
    "axes",
    "threads",
    "updating",
    "record",
    "formats",
    "commands",
    "search",
    "encoder",
    "ingestion",
    "explorer",
    "growth",
    "scale",
]

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[2:3] not in ([], *([part] for part in PARTS)):
        sys.exit(f"{__doc__}\nParts: {', '.join(PARTS)}")
    if len(sys.argv) == 2:
        find_interpreter()  # fail before the first part if the peer environment is missing
        print_machine_info()
        for part in PARTS:  # one process per part isolates its peak memory
            print(f"\n## {part}\n", flush=True)
            subprocess.run([sys.executable, __file__, sys.argv[1], part], check=True)
    else:
        warnings.simplefilter("ignore", DocembedWarning)
        with tempfile.TemporaryDirectory() as temporary_directory:
            importlib.import_module(sys.argv[2]).main(
                Path(sys.argv[1]), Path(temporary_directory), sys.argv[3:]
            )
