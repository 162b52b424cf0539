"""SAC from pixels, at the settings of the paper's Table 3. Every other config starts from this one.

Budgets and intervals count environment steps (1,000 an episode) unless they say agent steps. An agent step is
`env.action_repeat` environment steps, and is followed by one update.
"""

from ml_collections import ConfigDict, config_dict


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.name = "sac"  # Labels the figures and the default run directory.
    config.seeds = (0,)  # Trained side by side. The paper uses six.

    config.env = env = ConfigDict()
    env.task = "cartpole_swingup"  # A dm_control task as domain_task, or your own factory as file.py:function.
    env.action_repeat = config_dict.placeholder(int)  # None: 8 for cartpole, 2 for finger and walker, else 4.
    env.distraction = "color"  # none, color, background, camera, easy, medium or hard.
    env.num_sources = 2  # Training environments, which take turns by episode.
    env.dynamic = True  # Distractions move within an episode.
    env.image_size = 84  # Pixels a side.
    env.frame_stack = 3  # Frames in an observation.
    env.cheap_graphics = False  # No shadows or reflections, and coarse meshes: fast, but not the benchmark.
    env.time_limit = 10_000  # Your own environment's episodes are cut here, if they have not ended.

    config.data = data = ConfigDict()
    # Folders. Left empty, each is the one that `crespjax data fetch` fills.
    data.backgrounds = ""  # DAVIS 2017, or your own videos or frame folders.
    data.images = ""  # Places365, or any images, for the overlay.
    data.dmcgb = ""  # DMC-GB's palettes and videos.
    data.allow_partial = False  # Accept less than all of DAVIS or DMC-GB, and label the results so.

    config.train = train = ConfigDict()
    train.steps = 500_000  # In all training environments together.
    train.init_steps = 1_000  # Agent steps of random actions before the first update.
    train.log_every = 1_000  # Between rows of metrics.csv.

    config.eval = evaluation = ConfigDict()
    evaluation.every = 10_000  # Between evaluations on the test environment. 0: off.
    evaluation.episodes = 10  # In each of those.
    evaluation.final_episodes = 100  # On the test environment, and as many on the training ones together. 0: none.
    evaluation.modes = ()  # Further test environments, from DMC-GB: color_easy, color_hard, video_easy, video_hard.
    evaluation.max_envs = 32  # Evaluation episodes in flight over all seeds; each holds an OpenGL context.

    config.checkpoint = checkpoint = ConfigDict()
    checkpoint.every = 20_000  # Between checkpoints. 0: only at the end and on Ctrl-C or SIGTERM.

    config.wandb = wandb = ConfigDict()
    wandb.mode = "disabled"  # Or offline, or online. Only online sends anything.
    wandb.project = "crespjax"  # Holds a run for each seed, grouped.
    wandb.entity = ""  # Empty: your default.

    config.replay = replay = ConfigDict()
    replay.capacity = 100_000  # Agent steps kept for each seed.
    replay.location = "auto"  # Of the frames: device, host, or auto (on the accelerator if they fit).

    config.network = network = ConfigDict()
    network.convolutions = 4  # 3x3, the first with stride 2.
    network.filters = 32  # In each convolution.
    network.features = 64  # The size of Φ(o).
    network.hidden = 1024  # Units in each hidden layer of the actor and the critics.
    network.hidden_layers = 2  # In the actor and in each critic.
    network.log_std_bounds = (-5.0, 2.0)  # Of the policy's Gaussian.
    network.shared_projection = False  # One projection for actor and critics, instead of one each.
    network.dtype = "float32"  # Or bfloat16, for the products of the encoder and the predictor.

    config.augment = augment = ConfigDict()
    augment.padding = 0  # The largest random shift, in pixels.
    augment.views = 1  # Of the observation and of the next one.
    augment.share_pass = True  # Views share one pass of the convolutions, and so the parity of their shifts.
    augment.strong = "none"  # Or overlay, or convolution: the critic also learns from views augmented so.
    augment.overlay_weight = 0.5  # α in α·observation + (1 - α)·image.

    config.learner = learner = ConfigDict()
    learner.batch_size = 128  # Windows in an update.
    learner.updates_per_step = 1  # After each agent step, each on a new batch.
    learner.discount = 0.99  # γ, per agent step.
    learner.learning_rate = 1e-3  # Of the critic's and the actor's Adam.
    learner.temperature_learning_rate = 1e-3  # Of the temperature's Adam.
    learner.initial_temperature = 0.1  # α.
    learner.actor_every = 1  # Updates between steps of the actor and the temperature.
    learner.target_rate = 0.01  # τ.
    learner.target_every = 2  # Updates between steps of the target networks.
    learner.target_convolutions = False  # The convolutions have a target copy too, as in published DrQ.

    config.auxiliary = auxiliary = ConfigDict()
    auxiliary.objective = "none"  # The other configs set this. module:Class names your own.

    config.workers = workers = ConfigDict()
    workers.count = config_dict.placeholder(int)  # Most processes for training, and for evaluation. None: by seeds.
    workers.timeout = 120.0  # Seconds that one may take to answer.
    return config
