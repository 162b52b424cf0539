"""How each platform computes the networks. Apart from `dtype`, no choice here changes a result beyond rounding."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Tuning:
    """The defaults are the plain forms, which the fast ones are tested against."""

    dtype: str = "float32"  # Of the activations in the convolutions, projections and predictors.
    matrix_convolutions: bool = False  # Write convolutions as matrix products.
    chunk_pixels: int | None = None  # Convolve about this many pixels at a time.
    chunk_rows: int | None = None  # Run a predictor on about this many (sample, frequency) pairs at a time.
    convolve_in_turn: bool = False  # Under vmap, convolve with one seed's weights after another's.
    merge_small_stacks: bool = False  # But a small stack is matrix products, each one kernel for all the seeds.
    update_in_turn: bool = False  # Instead of vmap, loop over the seeds inside the compiled update.


def tuning_for(platform: str, dtype: str = "float32", seeds: int = 1, batch_pixels: int = 0) -> Tuning:
    """The fastest known forms for one of JAX's platforms, with this many seeds on a device and pixels in a batch."""
    if platform == "cpu":
        # One small update cannot keep the cores busy, so small ones run side by side.
        small = seeds > 1 and batch_pixels < 400_000
        # XLA's own convolution gradient is several times slower than its matrix products; chunks stay in cache.
        return Tuning(
            dtype,
            matrix_convolutions=True,
            chunk_pixels=36_000,
            chunk_rows=2048,
            convolve_in_turn=small,
            update_in_turn=not small,
        )
    return Tuning(dtype, convolve_in_turn=platform != "tpu", merge_small_stacks=platform != "tpu")
