"""Each installed notebook's time under papermill, beside one that only imports the libraries.

It also times `httpstudy inspect` on a study that is in the cache.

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
TARGET, INSPECT_S = 2, 2
CORE = ("memory", "crossover", "anova")
PEER = "import pandas, seaborn, statsmodels.formula.api"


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


def inspecting(study: Path) -> float:
    start, command = time.perf_counter(), Path(sys.executable).with_name("httpstudy")
    subprocess.run([command, "inspect", study], check=True, capture_output=True)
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
    core = max(took for path, took in zip(notebooks, medians, strict=True) if path.stem in CORE)
    print(f"target for {', '.join(CORE)}: at most {TARGET} times")
    _, *turns_s = (inspecting(ROOT / "data/thesis") for _ in range(repeats + 1))
    print(f"inspect: {statistics.median(turns_s):.2f} s; target: under {INSPECT_S} s")
    return int(core > TARGET * medians[0] or statistics.median(turns_s) >= INSPECT_S)


if __name__ == "__main__":
    sys.exit(main())
