"""CRESP-T with the objective and the settings of its authors' released run script, on our transformer."""

from ml_collections import ConfigDict

import crespjax


def get_config() -> ConfigDict:
    config = crespjax.get_config("drq")
    config.name = "crespt_released"
    config.auxiliary = auxiliary = ConfigDict(type_safe=False)
    auxiliary.objective = "crespt_released"
    auxiliary.length = 2  # T, the rewards in a sequence.
    auxiliary.frequencies = 32  # κ, drawn around a learned mean.
    auxiliary.discount = 0.9  # γ in the phase, counted from t = 0.
    auxiliary.learning_rate = 1e-3  # Of the auxiliary loss's own Adam.
    auxiliary.ensemble = 7  # Output heads.
    auxiliary.elite = 5  # The best heads, which alone are trained.
    auxiliary.temperature = 0.01  # Of InfoNCE.
    auxiliary.width = 64  # Of a token.
    auxiliary.blocks = 3  # The last two stand side by side, for cos and sin.
    auxiliary.heads = 2  # Of attention.
    auxiliary.dropout = 0.1  # On embeddings, attention weights and residual branches.
    config.learner.updates_per_step = 2  # For the critic and the auxiliary loss.
    config.learner.actor_every = 2  # Once an agent step.
    config.learner.target_every = 4  # Every second agent step.
    config.train.init_steps = 2_000  # Agent steps of random actions,
    config.train.update_after = 4_000  # which may outlast these environment steps.
    config.replay.capacity = 1_000_000  # The whole run.
    return config
