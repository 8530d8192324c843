from notebook_runner import NOTEBOOKS, execute

SMALL = [
    "budget=smoke",
    "budget.episodes=1",
    "budget.hours=0.01",
    "budget.steps=2",
    "budget.episode_seconds=4",
]


def test_the_notebooks_run_and_show_something(tmp_path):
    registering = NOTEBOOKS[-1]  # which a second time in one kernel could trip
    notebook = execute([*NOTEBOOKS, registering], tmp_path, [*SMALL, "device=cpu"])
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())]
    assert len(NOTEBOOKS) == 5 and sum("image/png" in one for one in shown) == 4
    assert sum("<iframe" in one.get("text/html", "") for one in shown) == 3
