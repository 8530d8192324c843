from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


def execute(paths, folder, size):
    """One after another in one kernel, with `size` as their SIZE. Returns them joined, with their outputs."""
    cells = [cell for path in paths for cell in nbformat.read(path, 4).cells]
    for number, cell in enumerate(cells):
        cell.id, cell.source = str(number), cell.source.replace("SIZE = []", f"SIZE = {list(size)}")
    notebook = nbformat.v4.new_notebook(cells=cells)
    return NotebookClient(notebook, timeout=900, resources={"metadata": {"path": str(folder)}}).execute()
