import numpy as np
import pytest
import runs
from helpers import write_frames
from PIL import Image

import crespjax
from crespjax import cli
from crespjax.analysis.probe import dataset as datasets
from crespjax.analysis.probe.encoders import Encoder
from crespjax.analysis.probe.measures import measure
from crespjax.policy import Policies
from crespjax.runs.directory import RunDirectory

FIXTURE = RunDirectory(runs.ROOT / "tests" / "formats" / "version_3")


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    for number in range(12):
        write_frames(folder / str(number), number, 2)
    return str(folder)


def leaking(frames):
    """The top of the newest frame, which only the sky reaches."""
    return frames[:, :, 0, :4].reshape(*frames.shape[:2], -1) / 255


@pytest.mark.exhaustive
def test_the_probes_tell_an_encoder_that_leaks_the_background_from_one_that_reads_the_state(clips):
    data = datasets.open_dataset([FIXTURE], "background", clips, 800, 20)
    assert (data.classes, data.held_out, data.frames.shape[:2]) == (4, 32, (40, 21))
    assert np.bincount(data.labels[data.held_out :]).tolist() == [2] * 4
    leak = measure(data, leaking(data.frames), leaking(data.twins))
    state = np.tanh(data.states / data.states.std((0, 1)) @ np.random.default_rng(0).normal(0, 0.2, (5, 12)))
    reader = measure(data, state, state[-len(data.twins) :])
    assert leak["label_accuracy"] > 0.95 > 0.45 > reader["label_accuracy"]
    assert leak["label_cross_entropy"] < 0.1 < 1.2 < reader["label_cross_entropy"]
    assert leak["state_error"] > 0.8 > 0.1 > reader["state_error"]
    assert leak["distraction_shift"] > 0.8 > 0.01 > reader["distraction_shift"]


@pytest.mark.exhaustive
def test_twins_differ_from_their_episodes_in_the_distraction_alone_and_colours_can_be_read():
    data = datasets.open_dataset([FIXTURE], "color", None, 500, 20)

    def shape_distance(frames):
        edges = [abs(np.diff(each.astype(float), axis=3)).sum(-1) > 40 for each in (frames, data.twins)]
        return np.mean(edges[0] != edges[1])

    assert not np.array_equal(data.frames[-10:], data.twins)
    assert shape_distance(data.frames[-10:]) < shape_distance(data.frames[:10])
    scores = measure(data, data.colors, data.colors[:10])
    assert scores["color_error"] < 0.1 < 0.8 < scores["state_error"]


def test_the_probed_features_are_those_that_the_policy_acts_on():
    data, policies = datasets.open_dataset([FIXTURE], "color", None, 500, 20), Policies(FIXTURE, [1])
    features = Encoder(policies, 0).encode(data, data.frames[:1])[0]
    actions = policies.agent.policy(policies.seed_params(0, ["actor"]), features).mode()
    policy = crespjax.load_policy(FIXTURE.path, 1)
    for t, frames in ((0, [0, 0, 0]), (1, [0, 0, 1]), (7, [5, 6, 7])):
        np.testing.assert_allclose(actions[t], policy(data.frames[0, frames]), atol=1e-5)


@pytest.mark.exhaustive
def test_runs_share_one_dataset_and_get_their_table_and_figures(reference_run, tmp_path, monkeypatch, capsys):
    datasets.open_dataset([FIXTURE], "color", None, 500, 20)
    monkeypatch.setattr(datasets, "_collect", None)
    assert cli.main(["probe", str(reference_run), str(FIXTURE.path), "--transitions=500", f"--output={tmp_path}"]) == 0
    rows = runs.rows(tmp_path, "probes.csv")
    assert [(row["method"], row["seed"]) for row in rows] == [
        ("a run", "5"),
        ("a run", "6"),
        ("version_3", "0"),
        ("version_3", "1"),
    ]
    assert (len({row["dataset"] for row in rows}), len({row["state_error"] for row in rows})) == (1, 4)
    assert "500 transitions in 50 episodes under unseen colours" in capsys.readouterr().out
    for name in ("tsne", "saliency", "characteristic"):
        assert np.asarray(Image.open(tmp_path / f"{name}.png").convert("L")).std() > 10


def test_runs_on_different_tasks_are_refused(copied_run, capsys):
    stored = copied_run / "config.json"
    stored.write_text(stored.read_text().replace("swingup", "balance"))
    assert cli.main(["probe", str(copied_run), str(FIXTURE.path)]) == 2
    assert "differ in env.task" in capsys.readouterr().err
