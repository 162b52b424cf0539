"""Pictures of evaluation episodes: a contact sheet and a video."""

import functools
from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from crespjax.training.evaluation import Rollout

TILE, CAPTION, GAP = 168, 22, 4  # Pixels.
FONT = ImageFont.load_default(13)
MOMENTS = 6  # Of each episode, on the contact sheet.
EPISODE_SECONDS = 15  # About how long the video runs.


def _caption(rollout: Rollout) -> str:
    return f"{rollout.total:.0f}: {rollout.env}, {rollout.source}"  # The return comes first, where no cut can reach it.


@functools.cache
def _fitted(caption: str) -> str:
    fitted = caption
    while FONT.getlength(fitted) > TILE:
        caption = caption[:-1]
        fitted = f"{caption}..."
    return fitted


def _grid(cells: Sequence[Sequence[tuple[str, np.ndarray]]]) -> Image.Image:
    """Rows of (caption, frame). Frames are enlarged without smoothing, to show what the agent sees."""
    size = (GAP + max(map(len, cells)) * (TILE + GAP), GAP + len(cells) * (TILE + CAPTION))
    image = Image.new("RGB", size, "white")
    draw = ImageDraw.Draw(image)
    for row, line in enumerate(cells):
        for column, (caption, frame) in enumerate(line):
            x, y = GAP + column * (TILE + GAP), row * (TILE + CAPTION)
            draw.text((x, y + 5), _fitted(caption), fill="black", font=FONT)
            image.paste(Image.fromarray(frame).resize((TILE, TILE), Image.Resampling.NEAREST), (x, y + CAPTION))
    return image


def write_films(rollouts: Sequence[Rollout], folder: Path) -> None:
    """scenes.png and policy.mp4, if any episode was filmed."""
    if any(rollout.film for rollout in rollouts):
        _write_contact_sheet(rollouts, folder / "scenes.png")
        _write_video(rollouts, folder / "policy.mp4")


def _write_contact_sheet(rollouts: Sequence[Rollout], path: Path) -> None:
    """A row for each filmed episode, from its start to its end."""
    cells = []
    for rollout in rollouts:
        if rollout.film:
            moments = np.linspace(0, len(rollout.film) - 1, MOMENTS).astype(int)
            cells.append([(f"agent step {t}" if t else _caption(rollout), rollout.film[t]) for t in moments])
    _grid(cells).save(path)


def _write_video(rollouts: Sequence[Rollout], path: Path) -> None:
    """The filmed episodes side by side, a row for each environment."""
    rows: dict[str, list[tuple[str, list[np.ndarray]]]] = {}
    for rollout in rollouts:
        if rollout.film:
            rows.setdefault(rollout.env, []).append((_caption(rollout), rollout.film))
    length = max(len(film) for row in rows.values() for _, film in row)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=max(length // EPISODE_SECONDS, 1), options={"preset": "veryfast"})
        for t in range(length):
            image = _grid([[(caption, film[min(t, len(film) - 1)]) for caption, film in row] for row in rows.values()])
            if t == 0:
                stream.cctx.width, stream.cctx.height = image.size
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
