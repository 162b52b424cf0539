"""A run's files after people and their programs have touched them, and output beside people's files."""

import json

import pytest
import runs

import crespjax
from crespjax import cli
from crespjax.analysis.report import figures
from crespjax.analysis.report.results import load
from crespjax.benchmark.made_up import write_run
from crespjax.errors import SettingError
from crespjax.runs import tables


@pytest.fixture
def run(tmp_path):
    write_run(tmp_path / "run", "drq", "cheetah_run", {0: 435.25}, eval__final_episodes=10)
    return tmp_path / "run"


def edit(path, change):
    path.write_bytes(change(path.read_text()).encode())


def by_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


SAME = {
    "a last column with one cell": lambda text: (
        text.replace("return\n", "return,note\n").replace("\n0,", ",x\n0,", 2).replace("note,x", "note")
    ),
    "a padded last column": lambda text: by_line(lambda line: line + ",")(text).replace("return,", "return,note"),
    "reversed columns": by_line(lambda line: ",".join(line.split(",")[::-1])),
    "semicolons": lambda text: text.replace(",", ";"),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n") + ",,,,,,\r\n",
    "numbers in other forms": lambda text: text.replace("500000", "5E+05"),
}
REFUSED = {
    "cut at a line's end": (lambda text: "".join(text.splitlines(True)[:-8]), "has 2 final episodes on test"),
    "cut in the last number": (lambda text: text[:-5], "ends in mid-line"),
    "a title": (lambda text: "Results\n" + text, "needs one column 'seed'"),
    "a word for a number": (lambda text: text.replace("436.25", "n/a"), r"line \d+: return cannot be 'n/a'"),
    "a decimal comma": (lambda text: text.replace("436.25", "436,25"), "more cells than the header"),
}


@pytest.mark.parametrize("name", SAME)
def test_a_table_saved_again_gives_the_same_score(name, run):
    edit(run / "eval.csv", SAME[name])
    assert load([run])[0][0].scores == {"train": 535.25, "test": 435.25}


@pytest.mark.parametrize("name", REFUSED)
def test_a_table_that_is_not_whole_is_refused_by_name(name, run):
    edit(run / "eval.csv", REFUSED[name][0])
    with pytest.raises(SettingError, match=rf"eval\.csv.*{REFUSED[name][1]}"):
        load([run])


def test_a_missing_last_line_break_is_no_cut_where_the_run_recorded_its_last_return(copied_run):
    before = load([copied_run])[0][1].scores
    edit(copied_run / "eval.csv", str.rstrip)
    assert load([copied_run])[0][1].scores == before
    edit(copied_run / "eval.csv", lambda text: text[:-9])
    with pytest.raises(SettingError, match="ends in mid-line"):
        load([copied_run])


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"[]", "must hold a JSON object"), (b"{}", "has no 'name'"), ("{}".encode("utf-16"), "UTF-8")],
)
def test_a_broken_config_is_refused_by_name(content, message, run):
    (run / "config.json").write_bytes(content)
    with pytest.raises(SettingError, match=rf"config\.json.*{message}"):
        load([run])


def test_a_setting_deleted_from_a_config_is_not_taken_for_its_default(copied_run):
    edit(copied_run / "config.json", lambda text: text.replace('"batch_size": 8,', ""))
    with pytest.raises(SettingError, match=r"config\.json.*has no 'learner\.batch_size'"):
        load([copied_run])


def test_new_columns_never_shift_the_others(tmp_path):
    for row in ({"a": 1, "c": 3}, {"a": 1, "b": 2, "c": 3}, {"c": 3}):
        tables.append_rows(tmp_path / "table.csv", [row])
    assert (tmp_path / "table.csv").read_text() == "a,c,b\n1,3,\n1,3,2\n,3,\n"


def test_another_programs_run_json_is_left_alone(tmp_path, capsys):
    (tmp_path / "run.json").write_text(json.dumps({"status": "mine"}))
    assert cli.main(["train", *runs.flags(tmp_path)]) == 2
    assert "run.json was not written by crespjax" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["run.json"]


def test_a_report_replaces_only_what_a_report_wrote(run, tmp_path, monkeypatch):
    names = iter(["a", "a", "b", "c", "d"])
    monkeypatch.setattr(
        figures, "draw", lambda *args: args[2].with_name(f"comparison_1_{next(names)}.pdf").touch() or []
    )
    paper = tmp_path / "paper"
    paper.mkdir()
    for name in ("tables.tex", "comparison_2024_baselines.pdf"):
        (paper / name).write_text("Mine.")
    before = runs.contents(paper)
    with pytest.raises(SettingError, match=r"holds tables\.tex, which `report` did not write"):
        crespjax.report(run, paper)
    assert runs.contents(paper) == before

    (paper / "tables.tex").unlink()
    for _ in range(2):
        crespjax.report(run, paper)
    assert sorted(path.name for path in paper.glob("*.pdf")) == ["comparison_1_b.pdf", "comparison_2024_baselines.pdf"]
    (paper / "tables.md").write_text("Edited.")
    with pytest.raises(SettingError, match=r"holds tables\.md"):
        crespjax.report(run, paper)

    paper.rename(run / "report")
    (run / "report" / ".crespjax.json").unlink()
    assert crespjax.report(run) == run / "report_2"
