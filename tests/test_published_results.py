"""The runs that the repository keeps in docs/results, and the script that puts them there."""

import numpy as np
import pytest
import runs
from PIL import Image

import crespjax
from crespjax.runs.directory import RunDirectory
from crespjax.runs.returns import final_returns
from docs import collect_results


def test_a_collected_run_has_the_returns_and_the_policy_of_the_original(reference_run, tmp_path):
    original, copy = RunDirectory(reference_run), RunDirectory(tmp_path / reference_run.name)
    collect_results.copy_tables(reference_run, tmp_path)
    collect_results.copy_example(original, tmp_path)
    assert final_returns(copy) == final_returns(original) and not copy.checkpoints.exists()

    frames = np.random.default_rng(0).integers(0, 256, (4, 3, 16, 16, 3), np.uint8)
    np.testing.assert_array_equal(*(crespjax.load_policy(run.path, 5)(frames) for run in (copy, original)))
    with Image.open(tmp_path / "example.webp") as animation:
        assert animation.n_frames > 1


def test_the_kept_tables_alone_give_the_curves(tmp_path):
    collect_results.copy_tables(runs.ROOT / "docs" / "results" / "fast_cartpole", tmp_path)
    collect_results.draw_curves(tmp_path)
    assert [path.name for path in tmp_path.iterdir() if not RunDirectory(path).holds_run] == ["curves.png"]
    with Image.open(tmp_path / "curves.png") as figure:
        assert np.ptp(figure.convert("HSV").getchannel("S")) > 100  # Empty axes are grey.


@pytest.mark.exhaustive
def test_the_demo_still_plays_as_it_was_trained_to(tmp_path):
    (run,) = (runs.ROOT / "docs" / "results" / "fast_cartpole").glob("*-seeds_0")
    returns = crespjax.evaluate(run, episodes=4, output=tmp_path, allow_changed_code=True)
    assert returns[0] > 400  # Random actions earn under 200. Single episodes vary widely with the rounding.
