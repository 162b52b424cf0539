"""SAC from pixels, at the settings of the paper's Table 3. Every other config starts from this one.

`crespjax train --help` lists all the settings. Budgets count environment steps (1,000 an episode) unless they say agent
steps. An agent step is `env.action_repeat` environment steps, and is followed by one update.
"""

from ml_collections import ConfigDict

from crespjax.settings.loading import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.name = "sac"
    config.train.steps = 500_000  # In all training environments together.
    config.train.init_steps = 1_000  # Agent steps of random actions.
    config.replay.capacity = 100_000  # Agent steps kept for each seed.
    config.network.convolutions = 4  # 3x3, the first with stride 2.
    config.network.filters = 32  # In each convolution.
    config.network.features = 64  # The size of Φ(o).
    config.network.hidden = 1024  # Units in each hidden layer of the actor and the critics.
    config.learner.batch_size = 128  # Windows in an update.
    config.learner.discount = 0.99  # γ, for each agent step.
    config.learner.learning_rate = 1e-3  # Of the critic's and the actor's Adam.
    config.learner.initial_temperature = 0.1  # α.
    config.learner.target_rate = 0.01  # τ.
    config.learner.target_every = 2  # Updates between steps of the target networks.
    return config
