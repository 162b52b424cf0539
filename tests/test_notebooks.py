import nbclient
import nbformat
import pytest
import runs
from helpers import tiny_settings


def execute(name, folder, settings, checks):
    """Runs a notebook with more lines in its settings cell, and a last cell of checks. Returns the kinds of output."""
    notebook = nbformat.read(runs.ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    (cell,) = [cell for cell in notebook.cells if "settings" in cell.metadata.get("tags", [])]
    cell.source += f"\n{settings}"
    notebook.cells.append(nbformat.v4.new_code_cell(checks))
    nbclient.NotebookClient(notebook, timeout=250, resources={"metadata": {"path": folder}}).execute()
    return [kind for cell in notebook.cells for output in cell.get("outputs", []) for kind in output.get("data", {})]


@pytest.mark.exhaustive
def test_the_quick_start_trains_shows_and_resumes(tmp_path):
    changes = tiny_settings("quick", train__steps=2000, eval__final_episodes=1)
    settings = "\n".join(f"config.{key} = {value}" for key, value in changes.items())
    outputs = execute("quick_start", tmp_path, settings, "assert list(returns['test']) == [0, 1, 2]")
    assert (outputs.count("image/png"), outputs.count("text/html")) == (2, 1)
    assert runs.rows(tmp_path / "runs" / "quick_start", "eval.csv")[-1]["env_step"] == "2500"


@pytest.mark.exhaustive
def test_the_tour_fits_the_function_and_drops_the_distraction(tmp_path):
    checks = "assert max(errors) < 0.1 and abs(weights[-1, 1]) < 0.1 * abs(weights[-1, 0]), (errors, weights[-1])"
    assert execute("method_tour", tmp_path, "STEPS = 1000", checks).count("image/png") == 2
