"""CRESP-T's loss in a light agent, for results within the hour. crespt.py is the paper's agent.

docs/method.md gives the reason for each change, and docs/results.md what it scores.
"""

from ml_collections import ConfigDict

import crespjax
from crespjax.envs.repeats import default_action_repeat
from crespjax.settings.loading import Derived

WITH_VIDEO = ("background", "easy", "medium", "hard")


def get_config() -> ConfigDict:
    config = crespjax.get_config("crespt")
    config.name = "crespt_fast"
    config.env.action_repeat = Derived(default_action_repeat, config.env.get_ref("task"))
    repeat = config.env.get_ref("action_repeat")
    config.train.init_steps = Derived(lambda steps: max(16_000 // steps, 1), repeat)
    config.train.init_spread = 2.0
    config.train.update_after = Derived(lambda steps: max(steps // 4, 1), config.train.get_ref("init_steps") * repeat)
    has_video = Derived(lambda kind: kind in WITH_VIDEO, config.env.get_ref("distraction"))

    network = config.network
    network.encoder = Derived(lambda video: "framewise" if video else "light", has_video)
    network.patch = Derived(lambda size: max(size // 20, 1), config.env.get_ref("image_size"))
    network.shared_projection = True
    network.hidden = 256
    network.normalize_heads = True
    network.action_features = 32
    network.value_scale = 10.0

    augment = config.augment
    augment.views = 1
    augment.shift_target = False
    augment.strong = "scenery"
    augment.in_place = 0.5

    learner = config.learner
    learner.batch_size = 64
    learner.updates_per_step = Derived(lambda steps: 2 if steps >= 8 else 1, repeat)
    learner.n_step = Derived(lambda steps: 2 if steps >= 8 else 3, repeat)
    learner.discount = 0.98
    learner.huber_delta = 10.0
    learner.actor_value = "mean"
    learner.target_convolutions = learner.target_acts = True
    learner.target_every = 1
    learner.target_rate = 0.02
    learner.encoder_optimizer = "muon"
    learner.warm_up = 200
    learner.halving = 10_000
    learner.temperature_learning_rate = 3e-3
    learner.auxiliary_share = 1.0
    # A video is easier to predict than the task, and would fill Φ.
    learner.dynamics_share = Derived(lambda video: 0.0 if video else 1.5, has_video)

    auxiliary = config.auxiliary
    auxiliary.length = 5
    auxiliary.frequencies = 8
    auxiliary.per_window = True
    auxiliary.spread = Derived(lambda steps: 2 / steps, repeat)  # A step's reward is at most the action repeat.
    auxiliary.width = 32
    auxiliary.dropout = 0.0
    return config
