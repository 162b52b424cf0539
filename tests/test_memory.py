import types

import jax
import numpy as np
import pytest

import crespjax
from crespjax import replay
from crespjax.errors import SettingError
from crespjax.training import host
from crespjax.training.experience import DeviceFrames, HostFrames, Sample
from crespjax.training.memory import GB, plan_memory
from crespjax.training.placement import Placement


def plan(card_bytes=None, host_bytes=64 * GB, steps=500_000, location="auto"):
    config = crespjax.get_config("crespt")
    config.seeds, config.env.action_repeat, config.train.steps = tuple(range(6)), 2, steps
    config.replay.location = location
    card = types.SimpleNamespace(memory_stats=lambda: {"bytes_limit": card_bytes, "bytes_in_use": 0})
    placement = types.SimpleNamespace(platform="gpu" if card_bytes else "cpu", devices=[card], seeds=6, per_device=6)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(host, "free_memory", lambda: host_bytes)
        return plan_memory(config, types.SimpleNamespace(shortest_episode=500, renders_in_software=False), placement)


def test_replay_goes_on_the_device_if_it_fits_and_else_on_the_host():
    large, small = plan(card_bytes=60 * GB), plan(card_bytes=12 * GB)
    assert (large.on_device, small.on_device, plan().on_device) == (True, False, False)
    assert large.replay_bytes == small.host_bytes - large.host_bytes == pytest.approx(6 * 100_000 * 84 * 84 * 3, 0.003)


def test_replay_is_no_larger_than_the_run_can_fill():
    assert plan(steps=10_000).capacity == 5_000


@pytest.mark.parametrize("machine", [{"host_bytes": 12 * GB}, {"card_bytes": 12 * GB, "location": "device"}])
def test_a_run_that_cannot_fit_is_refused_with_its_bytes(machine):
    with pytest.raises(SettingError, match=r"needs \d\d\.\d GB \([\d,]+ bytes\).* 12\.0 GB free.*replay\.capacity"):
        plan(**machine)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {
                "job/memory.max": 9000,
                "job/memory.current": 5000,
                "job/memory.stat": "anon 4000\ninactive_file 1000",
                "job/step/memory.max": "max",
            },
        ),
        ("0::/", {"memory.max": 6000, "memory.current": 1000}),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 6000, "memory/memory.usage_in_bytes": 1000}),
    ],
)
def test_container_limits_count(membership, files, tmp_path):
    for name, text in {"../../../proc/self/cgroup": membership, **files}.items():
        path = (tmp_path / "sys/fs/cgroup" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    assert host.free_memory(tmp_path) == 5000


@pytest.mark.skipif(host.free_memory() < 8 * GB, reason="The ring takes 4.4 GB.")
@pytest.mark.parametrize("store", [HostFrames, DeviceFrames])
@pytest.mark.parametrize("seeds", [1, 3])
def test_frames_read_back_beyond_2_to_the_31_and_32_bytes(store, seeds):
    placement, size, count = Placement(seeds), 84 * 84 * 3, 207_000 // seeds
    frames = store(placement, count, size)
    # Either side of each boundary, in whichever seed's row it falls.
    slots = np.array(
        [[(2**31 // size + k) % count for k in (0, 1)] + [(2**32 // size + k) % count for k in (0, 1)]] * seeds,
        np.int32,
    )
    pixels = np.random.default_rng(0).integers(1, 256, (seeds, 4, size), np.uint8)
    frames.write(slots, pixels)
    windows = replay.Windows(slots[:, None], *np.zeros((5, seeds)))
    read = placement.compile(jax.vmap(lambda sample: sample.batch(84, 3)))
    batch = placement.get(read(Sample(placement.pad(windows), frames.for_update(windows.slots))))
    assert frames.ring.nbytes > 2**32 + 2 * size
    expected = pixels.reshape(seeds, 4, 84, 84, 3)
    np.testing.assert_array_equal(batch.observation[:, 0, ..., :3], expected[:, 0])
    np.testing.assert_array_equal(batch.next_observation[:, 0], np.concatenate(np.unstack(expected[:, 1:], axis=1), -1))
