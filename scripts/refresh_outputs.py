"""Write again what is committed but computed: reduced tables, outputs, the docs' figures.

Usage: python scripts/refresh_outputs.py [NOTEBOOK ...]
"""

import base64
import io
import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

from analysis import load_runs
from analysis.files import replacing
from analysis.runs.export import write_table
from httpstudy.report.kernels import KERNEL

ROOT = Path(__file__).resolve().parents[1]


def with_palette(png_base64: str) -> str:
    """Return a picture in 256 colours, which takes under half the room in the wheel."""
    picture = Image.open(io.BytesIO(base64.b64decode(png_base64))).convert("RGB")
    stream = io.BytesIO()
    picture.quantize(dither=Image.Dither.NONE, method=Image.Quantize.FASTOCTREE).save(stream, "PNG")
    return base64.b64encode(stream.getvalue()).decode()


def refresh_notebook(path: Path) -> None:
    """Run a notebook in place, keeping nothing that tells of this machine or hour."""
    notebook = nbformat.read(path, as_version=4)
    metadata = dict(notebook.metadata)
    NotebookClient(notebook, record_timing=False, config=KERNEL).execute()
    notebook.metadata = metadata
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            shown = output.get("data", {})
            shown.pop("application/vnd.jupyter.widget-view+json", None)  # gone with its kernel
            if "image/png" in shown:
                shown["image/png"] = with_palette(shown["image/png"])
    with replacing(path) as scratch:
        nbformat.write(notebook, scratch)


def main(names: list[str]) -> None:
    os.environ["HTTPSTUDY_PROGRESS"] = "0"
    for table in ROOT.glob("data/*/runs.csv"):
        write_table(load_runs(table.parent), table.with_name("reduced.csv"))
    for path in sorted(ROOT.glob("notebooks/*.ipynb")):
        if path.stem in names or not names:
            refresh_notebook(path)
    for name in ("crossover", "winner"):  # the docs show these notebooks' headline figures
        cells = nbformat.read(ROOT / f"notebooks/{name}.ipynb", as_version=4).cells
        cell = next(cell for cell in cells if "headline" in cell.metadata.get("tags", ()))
        with replacing(ROOT / f"docs/{name}.png") as scratch:
            scratch.write_bytes(base64.b64decode(cell.outputs[-1].data["image/png"]))


if __name__ == "__main__":
    main(sys.argv[1:])
