"""An experiment is its settings, the content of its data and its code, whatever their names and places."""

import json
import shutil

import pytest
import runs
from helpers import tiny, tiny_flags, write_frames

import crespjax
from crespjax import cli
from crespjax.analysis.report.comparisons import compare
from crespjax.analysis.report.results import load
from crespjax.benchmark.made_up import write_run
from crespjax.datasets.images import ImageFolder
from crespjax.errors import SettingError
from crespjax.runs import code
from crespjax.runs.directory import RunDirectory
from crespjax.training.preparation import prepare

SHORT = {"train__steps": 1100, "eval__every": 0, "eval__final_episodes": 0}
ENVIRONMENT = """
from rules import REWARD
from toy_environments import Line

class Mine(Line):
    def step(self, action):
        image, _, *rest = super().step(action)
        return image, REWARD, *rest
"""
OBJECTIVE = """
import dataclasses
import jax.numpy as jnp
from crespjax.auxiliary import Objective

@dataclasses.dataclass(frozen=True, kw_only=True)
class Mine(Objective):
    weight: float = 1.0

    def initial_params(self, key, inputs):
        return jnp.zeros(())

    def loss(self, params, state, inputs, key):
        return self.weight * jnp.square(params - inputs.features).mean(), {"one": jnp.ones(())}

    def diagnostics(self, params, state, inputs, key):
        return {"undefined": jnp.nan * params}
"""


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def record(run):
    return json.loads((run / "run.json").read_text())


def test_own_code_may_move_and_never_changes_silently(tmp_path, capsys):
    project = tmp_path / "project"
    project.mkdir()
    for name, text in {"task.py": ENVIRONMENT, "rules.py": "REWARD = 1.0", "loss.py": OBJECTIVE}.items():
        (project / name).write_text(text)

    def train(steps, *options, task="task.py"):
        own = {"env__task": f"{project}/{task}:Mine", "auxiliary__objective": f"{project}/loss.py:Mine"}
        own |= {"env__distraction": "none", "env__action_repeat": 1, "env__time_limit": 20}
        own |= {"auxiliary__length": 15, "auxiliary__learning_rate": 0.1, "train__log_every": 10}
        status = cli.main(
            ["train", *tiny_flags("sac", **SHORT | own | {"train__steps": steps}), f"--workdir={project}/run", *options]
        )
        return status, "".join(capsys.readouterr())

    status, output = train(35)
    assert status == 0  # Despite the NaN among its diagnostics.
    assert "auxiliary.length is 15. The auxiliary loss learns nothing" in output
    assert RunDirectory(project / "run").config().auxiliary.weight == 1

    project = project.rename(tmp_path / "moved")
    assert list(crespjax.evaluate(project / "run", episodes=1)) == [0]
    (project / "task.py").rename(project / "renamed.py")
    replace(project / "loss.py", "\n@data", "\n# A remark.\n@data")
    assert "already finished" in train(35, "--config.name=other", task="renamed.py")[1]

    replace(project / "rules.py", "1.0", "2.0")
    with pytest.raises(SettingError, match=r"rules\.py has changed"):
        crespjax.evaluate(project / "run", episodes=1)
    replace(project / "loss.py", "float = 1.0", "float = 3.0")
    replace(project / "loss.py", '{"one"', '{"added": 7 * jnp.ones(()), "one"')
    before = runs.contents(project / "run")
    status, output = train(35, task="renamed.py")
    assert status == 2 and runs.contents(project / "run") == before
    assert all(text in output for text in ("rules.py has changed", "loss.py has changed", "weight: 1.0 there, 3.0 now"))

    assert train(50, "--allow-changed-code", task="renamed.py")[0] == 0
    assert [len(start["changed_code"]) for start in record(project / "run")["starts"]] == [0, 3]
    rows = runs.rows(project / "run", "metrics.csv")
    assert [(row["one"], row["added"], row["undefined"]) for row in rows[2::2]] == [
        ("1.0", "", "nan"),
        ("1.0", "7.0", "nan"),
    ]


@pytest.mark.exhaustive
def test_an_edited_checkout_is_refused_and_an_upgrade_goes_on(copied_run, monkeypatch, capsys):
    digest = code._digest
    monkeypatch.setattr(code, "_digest", lambda path: "edited" if path.name == "curl.py" else digest(path))
    crespjax.train(runs.config(), copied_run)
    monkeypatch.setattr(code, "_digest", lambda path: "edited" if path.name == "sac.py" else digest(path))
    with pytest.raises(SettingError, match=r"crespjax/losses/sac\.py has changed"):
        crespjax.train(runs.config(), copied_run)
    monkeypatch.setattr(crespjax, "__version__", "99")
    crespjax.train(runs.config(train__steps=12_050), copied_run)
    assert "goes on with 99" in capsys.readouterr().out
    assert record(copied_run)["starts"][-1]["code"]["crespjax"]["losses/sac.py"] == "edited"


def test_the_digest_of_code_is_the_same_on_every_python():
    source = b"@d\nclass A(B):\n    'Doc.'\n    def f(self, x=(1, None), *, y: int = 2.5):\n"
    source += b"        return f'{x!r:>{y}} a' if x else lambda: [*x][1:]"
    assert code._analysed(source)[2] == "8caf0ee1ba4adc32"
    assert code._analysed(source.replace(b"2.5", b"2.6"))[2] != "8caf0ee1ba4adc32"


@pytest.mark.exhaustive
def test_a_run_without_its_config_is_refused_and_a_start_that_kept_nothing_is_not(copied_run):
    (copied_run / "config.json").unlink()
    before = runs.contents(copied_run)
    with pytest.raises(SettingError, match=r"config\.json"):
        crespjax.train(runs.config(seeds=(7, 8)), copied_run)
    assert runs.contents(copied_run) == before
    shutil.rmtree(copied_run / "checkpoints")
    (copied_run / "metrics.csv").write_text("")
    RunDirectory(copied_run).update_record(status="running")
    assert list(crespjax.train(runs.config(seeds=(7, 8), train__steps=1100), copied_run)["test"]) == [7, 8]


@pytest.mark.exhaustive
def test_clips_are_known_by_their_content(tmp_path, capsys):
    for folder, first_seed in (("a", 0), ("b", 100)):
        for number in range(12):
            write_frames(tmp_path / folder / str(number), first_seed + number, 2)

    def sweep(folder, *options):
        settings = {"env__distraction": "background", "env__num_sources": 10, "data__backgrounds": tmp_path / folder}
        assert (
            cli.main(
                [
                    "sweep",
                    "--methods",
                    "sac",
                    *tiny_flags("sac", **SHORT | settings)[1:],
                    f"--workdir={tmp_path}/runs",
                    *options,
                ]
            )
            == 0
        )
        return capsys.readouterr().out

    sweep("a")
    (run,) = (tmp_path / "runs").glob("sac-*")
    assert "of which 1 with 1 are to be run" in sweep("b", "--dry-run", "--update-ms=1")
    config = RunDirectory(run).config()
    config.data.backgrounds = tmp_path / "b"
    with pytest.raises(SettingError, match=r"data\.backgrounds holds other clips"):
        crespjax.train(config, run)

    for clip in list((tmp_path / "a").rename(tmp_path / "moved").iterdir()):
        clip.rename(clip.with_name(f"clip {clip.name}"))
    assert "of which 0 with 0 are to be run" in sweep("moved")
    with pytest.raises(SettingError, match="trained on clip 8"):
        crespjax.evaluate(run, distraction="easy", backgrounds=str(tmp_path / "moved"))
    shutil.copyfile(tmp_path / "b/0/0.png", tmp_path / "moved/clip 11/0.png")
    with pytest.raises(SettingError, match="now holds other test clips"):
        crespjax.evaluate(run)


@pytest.mark.parametrize("checked", [50_000, 5])
def test_images_are_known_by_their_content(checked, images, tmp_path, monkeypatch):
    monkeypatch.setattr("crespjax.datasets.images.CHECKED", checked)
    monkeypatch.setattr("crespjax.datasets.images.SAMPLED", 2)
    copy = shutil.copytree(images, tmp_path / "a" / "b")
    (copy / "11.jpg").rename(copy / "last.jpg")
    assert ImageFolder(str(tmp_path)).digest() == ImageFolder(str(images)).digest()
    with (copy / "1.jpg").open("ab") as file:
        file.write(b" ")
    assert ImageFolder(str(tmp_path)).digest() != ImageFolder(str(images)).digest()


def compared(folder, variants):
    """A report's comparisons and notes, for a run with each variant's fields in run.json and settings."""
    for seed, variant in enumerate(variants):
        start = {
            "versions": {"crespjax": "1", "mujoco": "4"},
            "renderer": "",
            "products": "",
            "code": {"crespjax": {"a": "1"}},
        }
        write_run(
            folder / str(seed), "drq", variant.get("task", "cheetah_run"), {seed: 1}, **variant.get("settings", {})
        )
        directory = RunDirectory(folder / str(seed))
        directory.update_record(
            starts=[start | variant.get("start", {})], scenes=directory.record()["scenes"] | variant.get("scenes", {})
        )
    results, notes = load([folder])
    return compare(results, notes), notes


def pools(folder, variants):
    comparisons, notes = compared(folder, variants)
    return sorted([result.seed for result in cell] for each in comparisons for cell in each.cells.values()), notes


def with_images(folder, digest):
    return {"settings": {"data__images": folder}, "scenes": {"images": {"count": 9, "contents": [digest]}}}


def with_clips(name, digest):
    return {"scenes": {"train": [{"clips": [name], "contents": [digest]}]}}


def with_task(file, digest):
    code = {"crespjax": {}, "env.task": {file: digest}}
    return {"task": f"{file}:make", "settings": {"env__distraction": "none"}, "start": {"code": code}}


@pytest.mark.parametrize(
    "variants",
    [
        [{}, {}, {"settings": {"env__floor": "shifted"}}],
        [{}, {}, {"start": {"code": {"crespjax": {"a": "edited"}}}}],
        [with_images("", "1"), with_images("/elsewhere", "1"), with_images("", "2")],
        [with_clips("a", "1"), with_clips("b", "1"), with_clips("a", "2")],
        [with_task("/a/task.py", "1"), with_task("/b/other.py", "1"), with_task("/a/task.py", "2")],
    ],
    ids=["floor", "checkout", "images", "clips", "own code"],
)
def test_reports_pool_by_what_seeds_were_trained_on(variants, tmp_path):
    assert pools(tmp_path, variants) == ([[0, 1], [2]], [])


def test_only_the_task_that_ran_two_codes_is_labelled_by_them(tmp_path):
    edited = {"start": {"code": {"crespjax": {"a": "edited"}}}}
    (comparison,), _ = compared(tmp_path, [{}, edited, {"task": "reacher_easy"}])
    labels = sorted((task, method.partition("#")[0]) for method, task in comparison.cells)
    assert labels == [("cheetah_run", "drq (code="), ("cheetah_run", "drq (code="), ("reacher_easy", "drq")]


def test_other_versions_are_pooled_and_shown(tmp_path):
    upgraded = {"versions": {"crespjax": "2", "mujoco": "5"}, "code": {"crespjax": {"a": "2"}}}
    found, (note,) = pools(tmp_path, [{}, {"start": upgraded}])
    assert found == [[0, 1]] and "crespjax 1 and 2; mujoco 4 and 5" in note


def test_an_older_run_keeps_its_floor_under_todays_command_and_says_so(tmp_path, capsys):
    run = shutil.copytree(runs.ROOT / "tests" / "formats" / "version_2", tmp_path / "run")
    config = RunDirectory(run).config()
    config.env.floor = tiny().env.floor
    crespjax.train(config, run)
    assert "on the shifted floor" in capsys.readouterr().out


def test_a_training_clip_that_is_also_in_a_test_mode_is_refused(dmcgb):
    data = {"data__backgrounds": dmcgb / "video_hard", "data__dmcgb": dmcgb, "data__allow_partial": True}
    with pytest.raises(SettingError, match=r"trained on video0\.mp4"):
        prepare(tiny(env__distraction="background", eval__modes="video_hard", **data))
