import html.parser
import math
import re
import shutil

import numpy as np
import pytest
import runs
from PIL import Image

import crespjax
from crespjax import cli
from crespjax.analysis.report import figures, statistics
from crespjax.analysis.report.paper import REPEATS
from crespjax.benchmark.made_up import write_run


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(figures, "draw", lambda *_: [])


def summary(folder):
    rows = runs.rows(crespjax.report(folder), "summary.csv")
    return {(row["method"], row["env"], row["task"], row["statistic"]): row for row in rows}


def test_the_statistics_equal_values_worked_out_on_paper(tmp_path, undrawn):
    table = {"crespt": ([100, 200, 600, 700], [300, 300, 500, 900]), "drq": ([100, 300], [200, 400])}
    for method, tasks in table.items():
        for task, scores, gap in zip(("a", "b"), tasks, (40, 100), strict=True):
            write_run(tmp_path / method / task, method, task, dict(enumerate(scores)), gap=gap)
    found = summary(tmp_path)

    def numbers(task, statistic, *columns):
        return [float(found["crespt", "test", task, statistic][column]) for column in ("value", *columns)]

    # Squared deviations sum to 260,000 and 240,000, and the squared error of a mean is that / 3 / 4.
    assert numbers("a", "mean", "error") == pytest.approx([400, 147.196])
    assert numbers("b", "mean", "error") == pytest.approx([500, 141.42136])
    assert numbers("all tasks", "mean", "error", "seeds") == pytest.approx([450, 102.06207, 8])
    assert numbers("all tasks", "iqm") == pytest.approx([(300 + 300 + 500 + 600) / 4])
    assert numbers("all tasks", "gap", "error") == pytest.approx([70, 0], abs=1e-9)
    # Wins of 8 pairs: 0.5 + 1 + 2 + 2 on a, and 1 + 1 + 2 + 2 on b.
    assert numbers("all tasks", "improvement over drq") == pytest.approx([11.5 / 16])
    assert re.search(
        r"\| crespt +\| \*\*400 ± 147 \(4\)\*\* +\| \*\*500 ± 141 \(4\)",
        (tmp_path / "report" / "tables.md").read_text(),
    )


def test_intervals_resample_seeds_within_each_task():
    # Pooled resampling would mix the tasks, and give a wide interval.
    assert statistics.interquartile_mean([np.full(4, 100), np.full(4, 900)]) == (500, 500, 500)
    # Of 27 resamples, 1 is all zeros and 1 all 300: more than 2.5% at either end.
    assert statistics.interquartile_mean([np.array([0, 150, 300])]) == (150, 0, 300)
    scores = np.random.default_rng(0).normal(size=400)
    _, low, high = statistics.probability_of_improvement([scores[:25]], [scores[25:50]])
    assert high - low == pytest.approx(2 * 1.96 * math.sqrt(51 / 12 / 25**2), rel=0.15)  # Mann and Whitney's variance.
    assert math.isnan(statistics.interquartile_mean([scores, scores[:1]])[1])


@pytest.mark.parametrize(
    "change",
    [
        {"train__steps": 100_000},
        {"env__num_sources": 3},
        {"env__action_repeat": 2},
        {"env__cheap_graphics": True},
        {"eval__final_episodes": 0},
        {"clips": ["other.mp4"]},
        {"learner__batch_size": 256},
        {"auxiliary__length": 3},
    ],
    ids=lambda change: next(iter(change)),
)
def test_runs_that_differ_are_never_pooled(change, tmp_path, undrawn):
    write_run(tmp_path / "a", "crespt", "cheetah_run", {0: 100}, clips=["one.mp4"])
    write_run(tmp_path / "b", "crespt", "cheetah_run", {1: 200}, clips=["one.mp4"], checkpoint__every=0)
    write_run(tmp_path / "c", "crespt", "cheetah_run", {2: 900}, **{"clips": ["one.mp4"]} | change)
    rows = runs.rows(crespjax.report(tmp_path), "summary.csv")
    rows = [row for row in rows if (row["env"], row["task"]) == ("test", "cheetah_run")]
    assert sorted(float(row["value"]) for row in rows) == [150, 900]
    assert len({(row["protocol"], row["method"]) for row in rows}) == 2


def test_unfinished_failed_repeated_and_damaged_runs_are_shown_and_not_counted(tmp_path, capsys):
    write_run(tmp_path / "good", "svea", "walker_walk", {0: 100, 1: 300, 2: 999}, failed=[2])
    write_run(tmp_path / "live", "svea", "walker_walk", {3: 999}, status="running")
    write_run(tmp_path / "other", "svea", "cheetah_run", {0: 500})
    write_run(tmp_path / "slow", "drq", "cheetah_run", {0: 999}, status="running")
    write_run(tmp_path / "short", "drq", "walker_walk", {0: 999})
    with (tmp_path / "live" / "eval.csv").open("a") as table:
        table.write("3,500000,fin")
    table = tmp_path / "good" / "eval.csv"
    table.write_text(table.read_text() + "\n", encoding="utf-8-sig", newline="\r\n")  # As a spreadsheet saves it.
    shutil.copytree(tmp_path / "other", tmp_path / "other copy")
    (shutil.copytree(tmp_path / "other", tmp_path / "damaged") / "config.json").write_text("{")
    found, output = summary(tmp_path), capsys.readouterr().out
    assert (
        found["svea", "test", "all tasks", "mean"]["value"],
        found["svea", "test", "all tasks", "mean"]["seeds"],
    ) == ("350.0", "3")
    assert ("drq", "test", "all tasks", "mean") not in found
    for text in (
        "200 ± 100 (2; 1 failed; 1 unfinished)",
        "– (0; 1 unfinished)",
        "the physics diverged",
        "other copy repeats",
        "damaged is left out",
        "svea sets learner.batch_size differently from task to task",
    ):
        assert text in output


def test_the_paper_stands_beside_ours_only_under_its_protocol_and_settings(tmp_path, undrawn, capsys):
    for task in REPEATS:
        write_run(tmp_path / "drq" / task, "drq", task, {0: 300, 1: 320})
        write_run(tmp_path / "crespt" / task, "crespt", task, {0: 1}, learner__batch_size=64)
        write_run(tmp_path / "sac" / task, "sac", task, {0: 1}, env__image_size=64)
    for sources in (1, 3):
        write_run(tmp_path / str(sources), "drq", "finger_spin", {0: 400, 1: 400}, env__num_sources=sources)
    for name, clips in (("davis", []), ("own", ["a.mp4"])):
        changes = {"env__distraction": "background", "auxiliary__length": 3, "clips": clips}
        write_run(tmp_path / name, "rsp_sum", "cartpole_swingup", {0: 600 + len(clips)}, **changes)
    crespjax.report(tmp_path)
    lines = capsys.readouterr().out.partition("Beside the paper")[2].partition("\n\n")[0].splitlines()[2:]
    assert [re.split(r"\s{3,}", line.strip()) for line in lines] == [
        ["1", "color, N = 2, mean of six tasks", "drq", "310 ± 4.1", "350 ± 64"],
        ["2", "color, finger_spin, mean of N = 1, 2, 3", "drq", "370 ± 3.3", "552 ± 49"],
        ["4", "background, cartpole_swingup, T = 3", "rsp_sum", "600", "631 ± 20"],
    ]


def test_another_agent_or_protocol_stands_beside_the_paper_with_what_differs(tmp_path, undrawn, capsys):
    for task in REPEATS:
        changes = {"env__action_repeat": max(REPEATS[task], 4), "train__steps": 250_000}
        write_run(tmp_path / task, "crespt_fast", task, {0: 700, 1: 720}, **changes)
    write_run(tmp_path / "same", "drq", "cheetah_run", {0: 1})
    write_run(tmp_path / "cheap", "crespt_fast", "cheetah_run", {0: 1}, env__cheap_graphics=True)
    write_run(tmp_path / "clips", "drq", "cheetah_run", {0: 5}, env__distraction="background", clips=["a.mp4"])
    crespjax.report(tmp_path, labels={"finger_spin": "Finger"})
    output = capsys.readouterr().out
    assert "Beside the paper" not in output
    lines = output.partition("but not reproductions")[2].partition("\n\n")[0].splitlines()[2:]
    rows = {row[0]: row[1:] for row in (re.split(r"\s{3,}", line.strip()) for line in lines)}
    assert len(lines) == len(rows) == 8
    changes = "the agent; 250,000 steps, not 500,000; action repeat 4, not 2"
    alone = "N = 2, not the mean of 1, 2 and 3"
    assert rows["color, finger_spin"] == ["crespt_fast", "710 ± 10", "609 ± 18", "crespt", f"{changes}; {alone}"]
    assert rows["color, N = 2, mean of six tasks"] == ["crespt_fast", "710 ± 4.1", "560 ± 53", "crespt", changes]
    assert rows["background, cheetah_run"] == ["drq", "5", "317 ± 7", "drq", f"the clips; {alone}"]


def test_names_stay_text_and_methods_keep_their_colours(tmp_path):
    name = r"=<script>$\frac{$_&|%[x](y)"
    write_run(tmp_path / "a", "cresp", "cheetah_run", {0: 500, 1: 700}, name=name)
    write_run(tmp_path / "b", "drq", "cheetah_run", {0: 100, 1: 300})
    assert cli.main(["report", str(tmp_path / "a"), str(tmp_path / "b"), f"--output={tmp_path}/out"]) == 0
    output, tags, texts = tmp_path / "out", [], []
    parser = html.parser.HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, pairs: tags.append((tag, dict(pairs))), texts.append
    parser.feed((output / "index.html").read_text())
    assert name in texts and "script" not in dict(tags)
    assert [attributes["src"][:22] for _, attributes in tags if "src" in attributes] == ["data:image/png;base64,"] * 3
    assert (
        r"=\textless{}script\textgreater{}\$\textbackslash{}frac\{\$\_\&\textbar{}\%{[}x](y)"
        in (output / "tables.tex").read_text()
    )
    assert r"=\<script\>\$\\frac{\$\_\&\|%\[x\](y)" in (output / "tables.md").read_text()
    assert {row["method"] for row in runs.rows(output, "summary.csv")} == {f"'{name}", "drq"}
    for path in output.glob("*.png"):
        assert (0x00, 0x72, 0xB2) in {color for _, color in Image.open(path).convert("RGB").getcolors(10**6)}
        assert path.with_suffix(".pdf").read_bytes().startswith(b"%PDF")


def test_every_released_format_is_reported(tmp_path, undrawn):
    rows = runs.rows(crespjax.report(runs.ROOT / "tests" / "formats", tmp_path), "seeds.csv")
    assert len({row["run"] for row in rows if row["return"]}) == len(list(runs.ROOT.glob("tests/formats/version_*")))


def test_a_folder_without_runs_and_an_unknown_baseline_are_refused(tmp_path, capsys):
    assert cli.main(["report", str(tmp_path)]) == 2
    write_run(tmp_path / "a", "cresp", "cheetah_run", {0: 500})
    assert cli.main(["report", str(tmp_path), "--baseline=crsp"]) == 2
    assert re.search(r"(?s)no readable run.*Did you mean 'cresp'", capsys.readouterr().err)
