import json
import re
import shlex

import numpy as np
import pytest
import runs
from helpers import tiny_settings

import crespjax
from crespjax import cli
from crespjax.analysis.report import figures
from crespjax.benchmark.made_up import write_run
from crespjax.errors import SettingError
from crespjax.runs.tables import csv_text
from crespjax.streams import Purpose


def write_evaluation(run, name, scores, step=500_000, episodes=2, **scene):
    folder = run / "evaluations" / name
    folder.mkdir(parents=True)
    rows = [
        {"seed": seed, "env_step": step, "kind": "final", "env": "test", "episode": number, "return": score}
        for seed, score in scores.items()
        for number in range(episodes)
    ]
    (folder / "eval.csv").write_text(csv_text(rows))
    (folder / "scene.json").write_text(json.dumps(scene))
    return folder


def color(strength, **more):
    return {"distraction": "color", "strength": strength, "partial": False, "dynamic": True} | more


def test_every_combination_is_played_once_and_reported(reference_run, tmp_path, capsys):
    before, output = runs.contents(reference_run), tmp_path / "out"
    flags = ["--distraction", "color", "none", "--strength", "0", "0.5", "--motion", "dynamic", "static"]
    command = ["evaluate", str(reference_run.parent), *flags, "--episodes=2", f"--output={output}"]
    assert cli.main(command) == 0
    folders = sorted(output.glob("*/evaluations/*"))
    names = ["001-color_0", "002-color_0.5", "003-color_0_static", "004-color_0.5_static", "005-none"]
    assert [path.name for path in folders] == names
    plain, moving, _, still, none = ([row["return"] for row in runs.rows(path, "eval.csv")] for path in folders)
    assert plain == none and len({tuple(plain), tuple(moving), tuple(still)}) == 3
    assert cli.main([*command, "--seeds", "6"]) == 0
    assert sorted(output.glob("*/evaluations/*")) == folders
    assert capsys.readouterr().out.count("played before") == 5
    assert runs.contents(reference_run) == before

    report = crespjax.report([reference_run, output], tmp_path / "report")
    scores = {(row["distraction"], row["strength"], row["seed"]): row for row in runs.rows(report, "robustness.csv")}
    final = {row["seed"]: row["return"] for row in runs.rows(report, "seeds.csv") if row["env"] == "test"}
    assert len(scores) == 10
    assert float(scores["color", "0.5", "5"]["return"]) == pytest.approx(float(final["5"]), 1e-3)
    assert len(list(report.glob("*robustness_color*.pdf"))) == 2


def test_a_periodic_policy_earns_the_return_that_was_recorded_for_it(reference_run):
    recorded = next(row for row in runs.rows(reference_run, "eval.csv", 6) if row["env_step"] == "6000")
    policy = crespjax.load_policy(reference_run, 6, step=6000)
    assert runs.play(policy, Purpose.PERIODIC_EPISODE) == pytest.approx(float(recorded["return"]), 1e-3)
    with pytest.raises(SettingError, match="only the policy at step 6,000"):
        policy.values(np.zeros((3, 16, 16, 3), np.uint8))
    with pytest.raises(SettingError, match=r"no policy at step 7. It has \[3000, 6000, 9000, "):
        crespjax.load_policy(reference_run, 6, step=7)


def test_tables_keep_conditions_apart_and_mark_the_best(tmp_path, capsys):
    seeds = {"crespt": {0: 500, 1: 600, 2: 700}, "cresp": {0: 400, 1: 400, 2: 400}, "drq": {0: 300, 1: 300, 2: 300}}
    for method, scores in seeds.items():
        write_run(tmp_path / method, method, "cheetah_run", scores)
        write_evaluation(tmp_path / method, "001-color_0.1", scores, **color(0.1))
    run = tmp_path / "crespt"
    write_evaluation(run, "002-color_0.1", {0: 1}, episodes=1, **color(0.1))  # The longer one counts.
    write_evaluation(run, "003-color_0.1", {0: 2}, step=1000, **color(0.1))
    write_evaluation(run, "004-color_0.1_static", {0: 3}, **color(0.1, dynamic=False))
    write_evaluation(run, "005-camera_0.4", {0: 4}, color=0.0, camera=0.4, clips=[])  # As version 0.3.0 wrote it.
    cut = write_evaluation(run, "006-color_0.9", {0: 555}, **color(0.9)) / "eval.csv"
    cut.write_text(cut.read_text()[:-2])
    labels = ["--label", "drq", "DrQ", "--label", "crespt", "Ours & best", "--label", "cheetah_run", "Cheetah"]
    assert cli.main(["report", str(tmp_path), *labels]) == 0
    assert "006-color_0.9 is left out" in capsys.readouterr().out
    table = (tmp_path / "report" / "tables.md").read_text().partition("Cheetah by distraction")[2].replace("\\", "")
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:7])
    assert header == ["Method", "camera 0.4", "color 0.1", "color (static) 0.1", "color (step 1,000) 0.1"]
    # The s.e. is 100/√3, and Student's t with two degrees of freedom is 4.303.
    assert rows == [
        ["DrQ", "–", "300 [300, 300] (3)", "–", "–"],
        ["Ours & best", "4 (1)", "**600 [352, 848] (3)**", "3 (1)", "2 (1)"],
        ["cresp", "–", "*400 [400, 400] (3)*", "–", "–"],
    ]
    assert re.search(r"Ours \\& best .*\\textbf\{600 \$", (tmp_path / "report" / "tables.tex").read_text())
    assert "improvement over DrQ" in (tmp_path / "report" / "summary.csv").read_text()
    assert cli.main(["report", str(tmp_path), "--label", "drq", "cresp"]) == 2
    assert cli.main(["report", str(tmp_path), "--label", "dqr", "DrQ"]) == 2


def test_methods_differ_without_colour():
    looks = figures.method_looks([f"crespt (weight={number})" for number in range(30)]).values()
    assert len({(look.linestyle, look.marker) for look in looks}) == 30


@pytest.mark.exhaustive
def test_the_walk_from_an_idea_to_a_figure_runs(tmp_path, monkeypatch):
    text = (runs.ROOT / "docs" / "walkthrough.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "idea.py").write_text(re.search(r"(?s)```python\n(.*?)```", text)[1])
    shell = "".join(re.findall(r"(?s)```sh\n(.*?)```", text)).replace("\\\n", "")
    small = [f"--config.{key}={value}" for key, value in tiny_settings("quick", env__action_repeat=100).items()]
    for line in shell.splitlines():
        program, command, *words = shlex.split(line, comments=True)
        assert program == "crespjax"
        more = {"sweep": [*small, "--seeds", "0", "1"], "evaluate": ["--episodes=1"]}.get(command, [])
        assert cli.main([command, *words, *more]) == 0
    figure = re.search(r"`(paper/\S+\.pdf)`", text)[1]
    assert (tmp_path / figure).read_bytes().startswith(b"%PDF")
    assert {row["method"] for row in runs.rows(tmp_path / "paper", "robustness.csv")} == {"Baseline", "Cutout"}
    assert not list(tmp_path.glob("runs/**/replay/*.npz"))
