import configparser
import subprocess
import sys

import numpy as np
import pytest
import runs
from helpers import tiny_flags, write_frames

import crespjax
from crespjax import cli
from crespjax.auxiliary import make_objective
from crespjax.errors import SettingError
from crespjax.runs.directory import RunDirectory
from crespjax.settings import validation
from crespjax.settings.loading import flatten, override
from crespjax.settings.rules import POSITIVE
from crespjax.settings.schema import SETTINGS, Setting
from crespjax.training import run
from docs import settings_table

CONFIGS = sorted((runs.ROOT / "configs").glob("[!_]*.py"))
BACKGROUND = "--config.env.distraction=background"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--config=crepst", "Unknown config 'crepst'. Did you mean 'crespt'?"),
        ("--config=configs/crepst.py", "Did you mean 'configs/crespt.py'?"),
        ("--config.env.taks=walker_walk", "Did you mean 'env.task'?"),
        ("--env.task=walker_walk", "Did you mean '--config.env.task'?"),
        ("--config.env.task", "needs a value"),
        ("--config.env.task=walker_wlak", "Did you mean 'walker_walk'?"),
        ("--config.env.distraction=colour", "Did you mean 'color'?"),
        ("--config.auxiliary.objective=cresp_t", "Did you mean 'crespt'?"),
        ("--config.auxiliary.objective=cresp", "Start from that method's own config"),
        ("--config.auxiliary.objective=nowhere:Thing", "cannot be imported"),
        (
            "--config.learner.discount=1.5",
            "learner.discount=1.5 is out of range: give a number of at least 0 and below 1",
        ),
        ("--config.learner.learning_rate=nan", "learner.learning_rate='nan' is out of range"),
        ("--config.learner.batch_size=2.5", "give a whole number of at least 1"),
        ("--config.env.num_sources=0", "env.num_sources=0 is out of range"),
        ("--config.env.dynamic=maybe", "must be True or False"),
        ("--config.auxiliary.dropout=1", "auxiliary.dropout=1.0 is out of range"),
        ("--config.auxiliary.heads=3", "must divide auxiliary.width"),
        ("--config.seeds=(1,1)", "must be different whole numbers"),
        ("--config.seeds=0-5", 'such as "(0,1,2)"'),
        ("--config.env.image_size=12", "use at most 3"),
        ("--config.env.action_repeat=3", "must divide an episode's 1000 steps"),
        ("--config.train.steps=8000", "ends before the first update"),
        ("--config.train.steps=1e12 --config.replay.capacity=1e10", "lower replay.capacity"),
        (BACKGROUND, "needs background clips. Set data.backgrounds"),
        (BACKGROUND + " --config.data.backgrounds={}/absent", "absent is missing"),
        (BACKGROUND + " --config.data.backgrounds={}/empty", "holds no video files and no folders of frames"),
        (BACKGROUND + " --config.data.backgrounds={}/few", "holds 2 clips, but this run needs 3"),
        ("--config.eval.modes=(color_hard,video_hrad)", "Did you mean 'video_hard'?"),
        ("--config.eval.modes=color_hard", "run `crespjax data fetch dmcgb`"),
        ("--config.augment.strong=overlay", "The overlay needs images. Set data.images"),
        ("--config.augment.strong=overlay --config.data.images={}/empty", "holds no images"),
        ("--config.env.task=mine.py:make", "set env.distraction=none"),
        ("--config=misa --config.env.num_sources=17", "env.num_sources is at most 16"),
        ("--config=cresp --config.auxiliary.squared_weight=0", "are both 0"),
        ("--config.auxiliary.frequencies=1e7", "at most 16,384"),
        ("--config.network.hidden=100000", "at most 16,384"),
        ("--config.eval.final_episodes=1e9", "at most 10,000"),
        ("--config.network.encoder=lite", "Did you mean 'light'?"),
        (
            "--config.network.encoder=light --config.network.encoder_options.depth=3",
            "takes the keys filters, patch, differences",
        ),
        ("--config.augment.strong=scenery --config.augment.strong_options.colour=1", "colour"),
        ("--config.learner.auxiliary_share=1", "set network.shared_projection=True"),
        ("--workdir={}/few", "is neither a run nor an empty folder"),
    ],
)
def test_a_mistake_stops_with_one_message_before_any_compilation(arguments, message, tmp_path, monkeypatch, capfd):
    (tmp_path / "empty").mkdir()
    for number in range(2):
        write_frames(tmp_path / "few" / str(number), number, 2)
    monkeypatch.chdir(runs.ROOT)
    monkeypatch.setattr(run.Group, "compile", None)
    words = [word.format(tmp_path) for word in arguments.split()]
    assert cli.main(["train", "--config=crespt", f"--workdir={tmp_path}/run", *words]) == 2
    output, errors = capfd.readouterr()
    assert (output, errors.count("\n"), errors.startswith("Error: ")) == ("", 1, True)
    assert message in errors
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("seeds", "(0,1,2)", (0, 1, 2)),
        ("seeds", "[3, 4]", (3, 4)),
        ("seeds", "7", (7,)),
        ("train.steps", "5e5", 500_000),
        ("train.steps", "500k", 500_000),
        ("train.steps", "1.5M", 1_500_000),
        ("train.steps", "500,000", 500_000),
        ("data.backgrounds", "None", ""),
        ("wandb.entity", "None", ""),
        ("wandb.mode", "None", "disabled"),
        ("eval.modes", "None", ()),
        ("env.distraction", "None", "none"),
        ("env.action_repeat", "None", None),
        ("env.dynamic", "false", False),
        ("env.action_repeat", "2", 2),
        ("data.backgrounds", "2017", "2017"),
        ("eval.modes", "(color_hard, video_easy)", ("color_hard", "video_easy")),
        ("eval.modes", "video_easy", ("video_easy",)),
        ("eval.modes", "", ()),
    ],
)
def test_values_are_read_as_people_type_them(key, text, value):
    config = crespjax.get_config("sac")
    override(config, {key: text})
    assert repr(dict(flatten(config))[key]) == repr(value)


def test_values_from_python_are_read_alike(tmp_path):
    config = crespjax.get_config("crespt")
    config.train.steps, config.seeds, config.auxiliary.frequencies = 5e5, [1, 2], 1e2
    config.data.backgrounds = config.wandb.entity = config.eval.modes = config.wandb.mode = None
    config.data.images = tmp_path
    config = validation.checked(config)
    found = config.train.steps, config.seeds, config.data.backgrounds, config.eval.modes, config.wandb.mode
    assert repr(found) == repr((500_000, (1, 2), "", (), "disabled"))
    assert (config.data.images, repr(make_objective(config.auxiliary.to_dict()).frequencies)) == (str(tmp_path), "100")


def test_a_new_setting_is_one_declaration_and_older_runs_still_open(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(SETTINGS, "learner.clip", Setting(10.0, POSITIVE, "The largest norm.", older=1e9))
    assert crespjax.get_config("crespt").learner.clip == 10
    assert cli.main(["train", "--config=crespt", "--config.learner.clip=-1"]) == 2
    assert "learner.clip=-1.0 is out of range" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        cli.main(["train", "--help"])
    assert "learner.clip=10.0 The largest norm." in " ".join(capsys.readouterr().out.split())
    assert "| `learner.clip` | 10.0 | The largest norm." in settings_table.render()
    for fixture in (runs.ROOT / "tests" / "formats").iterdir():
        assert RunDirectory(fixture).config().learner.clip == 1e9
        assert crespjax.load_policy(fixture, 0)(np.zeros((3, 16, 16, 3), np.uint8)).shape == (1,)


def test_the_manuals_table_is_that_of_the_declarations():
    """`make docs` writes it."""
    assert settings_table.render() in (runs.ROOT / "docs" / "configuration.md").read_text(encoding="utf-8")


def test_a_misspelt_key_in_python_or_in_a_config_file_is_refused(tmp_path):
    config = crespjax.get_config("sac")
    with pytest.raises(AttributeError, match="task"):
        config.env.taks = "walker_walk"
    with config.unlocked():
        config.env.taks = "walker_walk"
    with pytest.raises(SettingError, match=r"Did you mean 'env\.task'"):
        crespjax.train(config, tmp_path)
    path = tmp_path / "mine.py"
    path.write_text("import crespjax\ndef get_config():\n c = crespjax.get_config('drq')\n c.env.taks = 'x'\n return c")
    with pytest.raises(SettingError, match=r"(?s)mine\.py, line 4.*task"):
        crespjax.get_config(path)


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.stem)
def test_shipped_configs_are_valid_and_documented(path):
    config = crespjax.get_config(path.stem)
    assert config == crespjax.get_config(path)
    assert config.name == path.stem
    validation.validate(config)
    make_objective(config.auxiliary.to_dict())
    page = (runs.ROOT / "docs" / "configuration.md").read_text()
    assert [key for key, _ in flatten(config) if f"`{key}`" not in page] == []


@pytest.mark.parametrize(("task", "size"), [("walker_walk", 512), ("walker_stand", 512), ("walker_run", 256)])
def test_sveas_batch_follows_the_task_unless_it_is_set(task, size):
    config = crespjax.get_config("svea_100k")
    override(config, {"env.task": task})
    assert config.learner.batch_size == validation.checked(config).learner.batch_size == size
    override(config, {"learner.batch_size": "64"})
    assert config.learner.batch_size == 64


def test_every_package_ships():
    setup = configparser.ConfigParser()
    setup.read(runs.ROOT / "setup.cfg")
    found = {".".join(path.parent.relative_to(runs.ROOT).parts) for path in runs.ROOT.glob("crespjax/**/__init__.py")}
    assert set(setup["options"]["packages"].split()) == found | {"crespjax.configs"}


def test_what_workers_import_stays_free_of_jax():
    code = "import sys, crespjax.envs.worker, crespjax.envs.suite.scenes; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_doctor_reports_on_the_machine_and_the_config(capsys, davis):
    assert cli.main(["doctor", *tiny_flags("sac", env__distraction="background", data__backgrounds=davis)]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines[:6]] == ["Devices", "Renderer", "Data", "Memory", "Disk", "Time"]
    assert "davis: 2 training and 30 test clips" in lines[2]
    assert "240 frames" in lines[6]  # 80 for training, and 20 for each of 8 episodes.
