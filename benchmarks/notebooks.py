"""Each installed notebook's time under papermill, beside one that only imports the libraries.

Usage: python benchmarks/notebooks.py [--repeats N]
"""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import nbformat

ROOT = Path(__file__).resolve().parents[1]
TARGET = 2
PEER = "import pandas, seaborn, statsmodels.api"


def install(folder: Path) -> Path:
    """Unpack a fresh wheel, and return the folder to import it from."""
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", str(folder)]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    compileall.compile_dir(folder / "site", quiet=1)
    return folder / "site"


def seconds(notebook: Path, site: Path) -> float:
    """One papermill process, with an empty cache."""
    with tempfile.TemporaryDirectory() as scratch:
        env = {**os.environ, "PYTHONPATH": str(site), "HTTPSTUDY_CACHE": scratch}
        command = [sys.executable, "-m", "papermill", str(notebook), "out.ipynb", "-k", "python3"]
        start = time.perf_counter()
        subprocess.run(command, cwd=scratch, env=env, check=True, capture_output=True)
        return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    with tempfile.TemporaryDirectory() as scratch:
        site, peer = install(Path(scratch)), Path(scratch, "imports only.ipynb")
        cells, python = [nbformat.v4.new_code_cell(PEER)], {"language_info": {"name": "python"}}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=python), peer)
        notebooks = [peer, *sorted(site.glob("analysis/shipped/notebooks/*.ipynb"))]
        turns = [[seconds(notebook, site) for notebook in notebooks] for _ in range(repeats)]
    medians = [statistics.median(times) for times in zip(*turns, strict=True)]
    for notebook, median in zip(notebooks, medians, strict=True):
        print(f"{notebook.stem:14}{median:6.1f} s {median / medians[0]:6.2f} times")
    print(f"target: at most {TARGET} times")
    return int(max(medians) > TARGET * medians[0])


if __name__ == "__main__":
    sys.exit(main())
