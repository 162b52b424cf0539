"""`export`: a policy as an ONNX file, which runs without this package."""

import importlib.util
from pathlib import Path

import jax
import jax.numpy as jnp

import crespjax
from crespjax.agent.wiring import Agent
from crespjax.errors import CrespError, SettingError
from crespjax.fast.tuning import Tuning
from crespjax.policy import Policies, warn_of_changed_code
from crespjax.runs import files
from crespjax.runs.directory import RunDirectory
from crespjax.settings.extensions import short_name
from crespjax.system.console import say
from crespjax.types import Folder


def export(workdir: Folder, seed: int | None = None, output: Folder = "policy.onnx", step: int | None = None) -> Path:
    """Writes a model from `frames`, uint8 [B, stack, H, W, 3], to `action` [B, A] in [-1, 1] and `features` [B, D].

    `seed` may be left out if the run has one. The model computes in float32, and never replaces a file.
    """
    path, directory = Path(output).expanduser().resolve(), RunDirectory(workdir)
    if path.exists():
        raise SettingError(f"{path} exists. Delete it, or give another --output.")
    if not importlib.util.find_spec("jax2onnx"):
        raise SettingError('Exporting needs a converter: pip install "crespjax[onnx]"')
    policies = Policies(directory, None if seed is None else [seed], step)
    config, env = policies.config, policies.config.env
    if len(config.seeds) > 1:
        raise SettingError(f"The run has the seeds {list(config.seeds)}. Choose one with --seed.")
    warn_of_changed_code(directory, config)
    agent = Agent(config, policies.agent.action_size, Tuning())  # The plain forms, which ONNX has operators for.
    params = policies.seed_params(0, agent.policy_parts)

    def policy(frames: jax.Array) -> tuple[jax.Array, jax.Array]:
        images = jnp.concatenate([frames[:, time].astype(jnp.float32) for time in range(env.frame_stack)], axis=-1)
        features = agent.encode(params, images)
        return agent.policy(params, features).mode(), features

    import jax2onnx

    frames = jax.ShapeDtypeStruct(("B", env.frame_stack, env.image_size, env.image_size, 3), jnp.uint8)
    try:
        model = jax2onnx.to_onnx(policy, [frames], input_names=["frames"], output_names=["action", "features"])
    except Exception as error:  # The encoder may be the user's code.
        raise CrespError(f"jax2onnx cannot convert this policy ({type(error).__name__}: {error}).") from error
    facts = {"task": env.task, "action_repeat": env.action_repeat, "seed": config.seeds[0], "step": policies.env_step}
    for key, value in (facts | {"crespjax": crespjax.__version__}).items():
        model.metadata_props.add(key=key, value=short_name(str(value)))
    path.parent.mkdir(parents=True, exist_ok=True)
    with files.replacing(path) as file:
        file.write(model.SerializeToString())
    say(f"The policy of seed {config.seeds[0]} at step {policies.env_step:,} is in {path}")
    return path
