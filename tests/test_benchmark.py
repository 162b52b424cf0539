"""That the suite runs and counts rightly. Nothing here asserts a speed."""

import json
import sys

import pytest
import runs
from helpers import tiny_flags

import crespjax
from crespjax import cli
from crespjax.benchmark import learning
from crespjax.errors import CrespError


@pytest.mark.exhaustive
def test_the_suite_writes_a_row_for_each_case(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(learning, "ROUNDS", 1)
    options = ["--suite", "update", "checkpoints", "--seeds", "2", f"--output={tmp_path}/rows.csv"]
    assert cli.main(["benchmark", *tiny_flags("sac"), *options]) == 0
    assert "GFLOP/s" in capsys.readouterr().out
    rows = runs.rows(tmp_path, "rows.csv")
    assert [row["part"] for row in rows] == ["update"] + ["checkpoints"] * 3
    assert all(float(row["floor"]) > 0 and row["case"].endswith("per seed of 2") for row in rows)


def test_the_floor_counts_the_operations_of_an_update():
    class Counter:
        def floor(self, operations, moved):
            return operations

    config = crespjax.get_config("sac")
    config.network.hidden = 8  # Which leaves the convolutions and the projections.
    first, others = 41**2 * 81 * 32 * 2, sum(side**2 for side in (39, 37, 35)) * 288 * 32 * 2
    projection = 35**2 * 32 * 64 * 2
    # Two passes forward and one back; five projections forward, and three products back.
    expected = 128 * (3 * first + 4 * others + 8 * projection)
    assert learning.update_floor(Counter(), config) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("name", ["drq", "curl", "svea", "crespt"])
def test_other_methods_take_a_configs_overrides_and_not_its_method(name):
    config = crespjax.get_config(name)
    config.network.filters = 8
    assert learning._changes(config) == {"network.filters": 8}


def test_a_baseline_is_any_command_that_prints_its_time(tmp_path):
    script = tmp_path / "their update.py"
    script.write_text(
        f"import sys; print('warming up'); print({json.dumps({'seconds_per_update': 2.5})!r} * (sys.argv[1] == 'drq'))"
    )
    assert learning._baseline(f"{sys.executable} '{script}'", "drq") == 2.5
    with pytest.raises(CrespError, match="no JSON line"):
        learning._baseline(f"{sys.executable} '{script}'", "sac")
