"""One interface to Gymnasium's and dm_env's environments, and finding the image in what they observe."""

from collections.abc import Mapping
from typing import Any

import numpy as np

Bounds = tuple[Any, Any, tuple[int, ...], Any]  # Of an action: low, high, shape and dtype.


class Unfit(Exception):
    """What is wrong with the user's environment."""


class Gymnasium:
    OLD_API = (
        "has the old Gym API, from before 0.26. Wrap it in shimmy's GymV21CompatibilityV0, or port it to Gymnasium"
    )

    def __init__(self, environment: Any) -> None:
        self.environment, space = environment, environment.action_space
        self.bounds: Bounds = getattr(space, "low", None), getattr(space, "high", None), space.shape, space.dtype

    def reset(self, seed: int) -> Any:
        try:
            result = self.environment.reset(seed=seed)
        except TypeError as error:
            if "keyword argument 'seed'" in str(error):
                raise Unfit(self.OLD_API) from error
            raise
        if not (isinstance(result, tuple) and len(result) == 2):
            raise Unfit(self.OLD_API)
        return result[0]

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool]:
        """The observation, the reward, whether the episode ended, and whether that end is a true one."""
        result = self.environment.step(action)
        if len(result) == 4:
            raise Unfit(self.OLD_API)
        observation, reward, terminated, truncated, _ = result
        return observation, reward, terminated or truncated, terminated

    def image(self, observation: Any) -> np.ndarray:
        return image_in(observation)


class RenderedGymnasium(Gymnasium):
    """A registered environment, seen through `render`. Only the steps that the agent sees are drawn."""

    def image(self, observation: Any) -> np.ndarray:
        return image_in(self.environment.render())


class DmEnv:
    def __init__(self, environment: Any) -> None:
        self.environment, spec = environment, environment.action_spec()
        self.bounds: Bounds = getattr(spec, "minimum", None), getattr(spec, "maximum", None), spec.shape, spec.dtype

    def reset(self, seed: int) -> Any:
        return self.environment.reset().observation

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool]:
        result = self.environment.step(action)
        return result.observation, result.reward, result.last(), result.last() and result.discount == 0

    def image(self, observation: Any) -> np.ndarray:
        return image_in(observation)


def registered(identifier: str) -> Any:
    """Gymnasium's environment of that id, ready to render."""
    try:
        import gymnasium

        environment = gymnasium.make(identifier, render_mode="rgb_array")
        environment.reset()
        environment.render()  # Which finds a missing drawing library.
    except Exception as error:  # It is another library's code.
        raise Unfit(f"cannot be made and rendered by Gymnasium ({type(error).__name__}: {error})") from error
    return environment


def adapted(made: Any, rendered: bool = False) -> Gymnasium | DmEnv:
    if not (hasattr(made, "action_space") or hasattr(made, "action_spec")):
        raise Unfit(f"returned {type(made).__name__}, which is not a Gymnasium or dm_env environment")
    inner = (RenderedGymnasium if rendered else Gymnasium)(made) if hasattr(made, "action_space") else DmEnv(made)
    low, high, _, dtype = inner.bounds
    if low is None or high is None or not np.issubdtype(dtype, np.floating) or not np.isfinite(high - low).all():
        raise Unfit("needs continuous actions with finite bounds")
    return inner


def image_in(observation: Any) -> np.ndarray:
    """[H, W, C], from grey, RGB or RGBA bytes with their channels first or last."""
    picked = observation
    if isinstance(observation, Mapping):
        images = [x for x in map(np.asarray, observation.values()) if x.ndim >= 2 and x.dtype == np.uint8]
        picked = observation.get("pixels", images[0] if len(images) == 1 else None)
    image = np.atleast_3d(picked) if np.ndim(picked) == 2 else np.asarray(picked)
    if image.ndim == 4 and len(image) == 1:  # dm_control's composer buffers even a single frame.
        image = image[0]
    if image.ndim == 3 and image.shape[2] > 4:
        image = np.moveaxis(image, 0, -1)
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] not in (1, 3, 4):
        raise not_one_image(observation)
    return image


def has_stacking_wrapper(environment: Any) -> bool:
    inner = vars(environment).get("env") if hasattr(environment, "__dict__") else None
    return "FrameStack" in type(environment).__name__ or (inner is not None and has_stacking_wrapper(inner))


def not_one_image(observation: Any) -> Unfit:
    parts = observation if isinstance(observation, Mapping) else {"": observation}
    seen = ", ".join(f"{name} {np.asarray(x).dtype} {np.shape(x)}".strip() for name, x in parts.items())
    return Unfit(
        "must observe one uint8 image, alone or in a dictionary under 'pixels', and not stack frames itself. "
        f"It observes {seen}. Gymnasium's AddRenderObservation or dm_control's pixels.Wrapper adds an image"
    )
