"""Execute the example notebooks."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOK_DIRECTORY = Path(__file__).parents[2] / "notebooks"


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.stem, marks=[pytest.mark.ray] if "sweep" in path.stem else [])
        for path in sorted(NOTEBOOK_DIRECTORY.glob("*.ipynb"))
    ],
)
@pytest.mark.slow
def test_notebook_runs_and_draws_its_plots(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code_cells), "store notebooks without outputs"
    assert sum("parameters" in cell.metadata.get("tags", []) for cell in code_cells) == 1

    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    for cell in code_cells:
        has_image = any("image/png" in output.get("data", {}) for output in cell.outputs)
        assert has_image == ("distfish.plot." in cell.source)
    assert list(tmp_path.rglob("report.html"))
