"""Every setting, declared once. Defaults, checks, `--help`, the manual's table and opening older runs follow from it.

An objective declares the keys of `config.auxiliary` itself, as its fields.
"""

import dataclasses
from typing import Any

from crespjax.settings.rules import COUNT, COUNT_OR_ZERO, DEPTH, EPISODES, POSITIVE, SHARE, WEIGHT, WIDTH, Range, Rule

DISTRACTIONS = ("none", "color", "background", "camera", "easy", "medium", "hard")
MODES = ("color_easy", "color_hard", "video_easy", "video_hard")
# Each setting that may name the user's own code, and the group of keys that this code takes.
EXTENSIONS = {
    "env.task": None,
    "network.encoder": "network.encoder_options",
    "augment.strong": "augment.strong_options",
    "auxiliary.objective": "auxiliary",
}
FOLDERS = ("data.backgrounds", "data.images", "data.dmcgb", "train.init_from")
EVALUATION = ("eval.every", "eval.episodes", "eval.final_episodes", "eval.modes")  # May change along with the budget.


@dataclasses.dataclass(frozen=True)
class Setting:
    default: Any  # None makes the setting optional.
    rule: Rule
    help: str
    older: Any = ...  # Under which runs trained before the setting existed, if not the default.
    free: bool = False  # It changes how or how long a run is computed, and not what it computes.
    cleared: Any = ...  # What None means, where that is no empty text or list.

    @property
    def in_older_runs(self) -> Any:
        return self.default if self.older is ... else self.older


SETTINGS = {
    "name": Setting("sac", str, "Labels the figures and the default run directory.", free=True),
    "seeds": Setting((0,), tuple, "Different whole numbers below 2³², trained side by side. The paper uses six."),
    # The environments.
    "env.task": Setting("cartpole_swingup", str, "A dm_control task as domain_task, gym:ID, or your own factory."),
    "env.action_repeat": Setting(
        None, COUNT, "Environment steps in an agent step. None means 8 for cartpole, 2 for finger and walker, else 4."
    ),
    "env.distraction": Setting("color", DISTRACTIONS, "What changes between training and test."),
    "env.num_sources": Setting(2, Range(1, 1000), "Training environments, which take turns by episode."),
    "env.dynamic": Setting(True, bool, "Distractions move within an episode."),
    "env.image_size": Setting(84, Range(8, 512), "Pixels a side."),
    "env.frame_stack": Setting(3, DEPTH, "Frames in an observation."),
    "env.cheap_graphics": Setting(False, bool, "Coarse meshes without shadows or reflections: not the benchmark."),
    "env.floor": Setting(
        "papers", ("papers", "shifted"), "The checker as the papers saw it, or as MuJoCo now draws it.", older="shifted"
    ),
    "env.time_limit": Setting(10_000, COUNT, "Your own environment's episodes are cut after this many steps."),
    # Data. A run is known by what its folders hold, and not by where they are.
    "data.backgrounds": Setting("", str, "A folder of clips. Empty means the fetched DAVIS.", free=True),
    "data.images": Setting("", str, "A folder of images to overlay. Empty means the fetched Places365.", free=True),
    "data.dmcgb": Setting("", str, "A folder of DMC-GB's files. Empty means the fetched one.", free=True),
    "data.allow_partial": Setting(False, bool, "Accept part of DAVIS or DMC-GB, and label the results so.", free=True),
    # The schedule.
    "train.steps": Setting(500_000, COUNT, "The budget, over all training environments together.", free=True),
    "train.init_steps": Setting(1_000, COUNT, "Agent steps of random actions."),
    "train.init_spread": Setting(
        None, POSITIVE, "Random actions are tanh of a Gaussian this wide, if given. None means uniform ones."
    ),
    "train.update_after": Setting(
        None, COUNT, "Environment steps before the first update. None means when the random actions end."
    ),
    "train.init_from": Setting("", str, "A run whose weights this one starts from.", free=True),
    "train.init_at": Setting(None, COUNT, "The step of that run to take them from. None means its newest.", free=True),
    "train.log_every": Setting(1_000, COUNT, "Steps between rows of metrics.csv."),
    "eval.every": Setting(10_000, COUNT_OR_ZERO, "Steps between evaluations on the test environment. 0 means never."),
    "eval.episodes": Setting(10, EPISODES, "Episodes in each of those."),
    "eval.final_episodes": Setting(
        100, Range(0, EPISODES.high), "Episodes at the end on the test environment, and as many on the training ones."
    ),
    "eval.modes": Setting((), tuple, f"Further test environments, from DMC-GB: {', '.join(MODES)}."),
    "eval.max_envs": Setting(32, COUNT, "Evaluation episodes in flight, each with an OpenGL context.", free=True),
    "checkpoint.every": Setting(
        20_000, COUNT_OR_ZERO, "Steps between checkpoints. 0 means only at the end and on a signal.", free=True
    ),
    "checkpoint.policies_mb": Setting(
        200, COUNT_OR_ZERO, "Disk for each seed's policies from the periodic evaluations, in MB.", free=True
    ),
    "tensorboard.enabled": Setting(False, bool, "Also write the curves to RUN/tensorboard.", free=True),
    "wandb.mode": Setting(
        "disabled", ("disabled", "offline", "online"), "Only online sends anything.", free=True, cleared="disabled"
    ),
    "wandb.project": Setting("crespjax", str, "Holds a run for each seed, grouped.", free=True),
    "wandb.entity": Setting("", str, "Empty means your default.", free=True),
    "replay.capacity": Setting(100_000, COUNT, "Agent steps kept for each seed."),
    "replay.location": Setting(
        "auto", ("auto", "device", "host"), "Of the frames. auto means on the accelerator if they fit.", free=True
    ),
    # The agent.
    "network.encoder": Setting("convolutions", str, "convolutions (the paper's), light, framewise, or your own."),
    "network.convolutions": Setting(4, DEPTH, "3×3 layers in the paper's encoder. The first has stride 2."),
    "network.filters": Setting(32, Range(1, 1024), "In each convolution of a shipped encoder."),
    "network.patch": Setting(4, Range(1, 64), "The side of the patches that light and framewise read first."),
    "network.features": Setting(64, Range(2, WIDTH.high), "The size of Φ(o)."),
    "network.hidden": Setting(1024, WIDTH, "Units in each hidden layer of the actor and the critics."),
    "network.hidden_layers": Setting(2, DEPTH, "In the actor and in each critic."),
    "network.normalize_heads": Setting(False, bool, "The actor and the critics have LayerNorm, and start near zero."),
    "network.action_features": Setting(None, WIDTH, "Actions enter the critics through a layer this wide, if given."),
    "network.value_scale": Setting(1.0, POSITIVE, "Q is a critic's output times this."),
    "network.log_std_bounds": Setting((-5.0, 2.0), tuple, "Of the policy's Gaussian."),
    "network.shared_projection": Setting(False, bool, "The actor and the critics read one projection, not one each."),
    "network.freeze_encoder": Setting(False, bool, "Φ, the encoder with its projection, stays as it starts."),
    "network.dtype": Setting("float32", ("float32", "bfloat16"), "Of the products of the encoder and the predictor."),
    "augment.padding": Setting(0, COUNT_OR_ZERO, "The largest random shift, in pixels."),
    "augment.views": Setting(1, DEPTH, "Shifted views of the observation, and of the critic's next one."),
    "augment.shift_target": Setting(True, bool, "The critic's target reads shifted views too."),
    "augment.share_pass": Setting(True, bool, "Views share one pass of the encoder, if the encoder allows it."),
    "augment.strong": Setting(
        "none", str, "A strong augmentation: none, overlay, convolution, scenery, or your own.", cleared="none"
    ),
    "augment.in_place": Setting(
        None, SHARE, "The share of each batch that it replaces, for every loss. None adds views for the critic alone."
    ),
    "augment.overlay_weight": Setting(0.5, SHARE, "α in the overlay's α·observation + (1 − α)·image."),
    "learner.batch_size": Setting(128, WIDTH, "Windows in an update."),
    "learner.updates_per_step": Setting(1, Range(1, 1000), "After each agent step, each on a new batch."),
    "learner.n_step": Setting(1, Range(1, 1000), "Agent steps in the critic's return."),
    "learner.discount": Setting(0.99, Range(0.0, 1.0, below=True), "γ, for each agent step."),
    "learner.huber_delta": Setting(None, POSITIVE, "The critic's error counts linearly beyond this, if given."),
    "learner.actor_value": Setting("min", ("min", "mean"), "What the actor maximises, of the two critics."),
    "learner.learning_rate": Setting(1e-3, POSITIVE, "Of the critic's and the actor's Adam."),
    "learner.warm_up": Setting(0, COUNT_OR_ZERO, "Updates over which that rate rises from zero."),
    "learner.halving": Setting(None, COUNT, "After u updates, that rate is divided by 1 + u / halving, if given."),
    "learner.encoder_optimizer": Setting("adam", ("adam", "muon"), "Of the encoder's matrices, for the critic's loss."),
    "learner.dynamics_share": Setting(
        0.0, WEIGHT, "Adds a loss for predicting the target's features, at this share of the critic's gradient."
    ),
    "learner.auxiliary_share": Setting(
        None,
        POSITIVE,
        "The auxiliary gradient joins the critic's at this share of its norm. None gives it its own Adam.",
    ),
    "learner.temperature_learning_rate": Setting(1e-3, POSITIVE, "Of the temperature's Adam."),
    "learner.initial_temperature": Setting(0.1, POSITIVE, "SAC's α at the start."),
    "learner.actor_every": Setting(1, COUNT, "Updates between steps of the actor and the temperature."),
    "learner.target_rate": Setting(0.01, SHARE, "τ, how far the target networks move in a step."),
    "learner.target_every": Setting(2, COUNT, "Updates between steps of the target networks."),
    "learner.target_convolutions": Setting(False, bool, "The encoder has a target copy too, as in published DrQ."),
    "learner.target_acts": Setting(
        False, bool, "The target's action is chosen from that copy too, which saves a pass."
    ),
    "auxiliary.objective": Setting("none", str, "none, a shipped config's objective, or your own.", cleared="none"),
    "workers.count": Setting(
        None, COUNT, "Most processes for training, and for evaluation. None means by the seeds and cores.", free=True
    ),
    "workers.timeout": Setting(120.0, POSITIVE, "Seconds that a worker may take to answer.", free=True),
}


def is_free(key: str) -> bool:
    return key in SETTINGS and SETTINGS[key].free


def extension_of(key: str) -> str | None:
    """The setting that names the code which takes this key, if no declaration here covers it."""
    owners = (owner for owner, group in EXTENSIONS.items() if group and key.startswith(f"{group}."))
    return None if key in SETTINGS else next(owners, None)
