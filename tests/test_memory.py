import types

import jax
import numpy as np
import pytest
from helpers import tiny

import crespjax
from crespjax.errors import SettingError
from crespjax.replay.experience import DeviceFrames, HostFrames, Ring, Sample
from crespjax.replay.index import Windows
from crespjax.system import host
from crespjax.system.placement import Placement
from crespjax.training.group import Group
from crespjax.training.memory import GB, plan_memory


def plan(card_bytes=None, host_bytes=64 * GB, steps=500_000, location="auto", update_bytes=GB, told=True):
    """With stand-ins for the device, and for a compiled update that takes `update_bytes` a seed."""
    config = crespjax.get_config("crespt")
    config.seeds, config.env.action_repeat, config.train.steps = tuple(range(6)), 2, steps
    config.replay.location = location
    placement = Placement(6)
    placement.platform, placement.per_device = "gpu" if card_bytes else "cpu", 6
    statistics = {"bytes_limit": card_bytes, "bytes_in_use": 0} if told else None
    placement.devices = [types.SimpleNamespace(memory_stats=lambda: statistics)]
    group = types.SimpleNamespace(
        placement=placement,
        template=jax.ShapeDtypeStruct((10**7,), np.float32),
        compile=lambda ring: 6 * (update_bytes + ring.on_device * ring.slots * 84 * 84 * 3),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(host, "free_memory", lambda: host_bytes)
        return plan_memory(config, types.SimpleNamespace(shortest_episode=500, renders_in_software=False), group)


def test_replay_goes_on_the_device_if_it_fits_and_else_on_the_host():
    large, small = plan(card_bytes=60 * GB), plan(card_bytes=12 * GB)
    assert (large.ring.on_device, small.ring.on_device, plan().ring.on_device) == (True, False, False)
    assert large.replay_bytes == small.host_bytes - large.host_bytes == pytest.approx(6 * 100_000 * 84 * 84 * 3, 0.003)
    assert not plan(card_bytes=16 * GB).ring.on_device  # Replay alone would fit.


def test_a_device_that_does_not_tell_its_memory_gets_replay_only_when_asked():
    places = [plan(card_bytes=1, told=False, location=location).ring.on_device for location in ("auto", "device")]
    assert places == [False, True]


@pytest.mark.exhaustive
def test_the_plan_grows_with_what_the_compiled_update_holds():
    def compiled(batch_size):
        return Group(tiny("sac", learner__batch_size=batch_size), 3, Placement(1)).compile(Ring(1, 1, False))

    assert compiled(512) > compiled(8) + 504 * 4 * 16 * 16 * 3


def test_replay_is_no_larger_than_the_run_can_fill():
    assert plan(steps=10_000).ring.capacity == 5_000


@pytest.mark.parametrize(
    "machine",
    [
        {"host_bytes": 12 * GB},
        {"card_bytes": 12 * GB, "location": "device"},
        {"card_bytes": 12 * GB, "update_bytes": 5 * GB},
    ],
)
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


@pytest.mark.exhaustive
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
    frames.write({row: list(zip(slots[row], pixels[row], strict=True)) for row in range(seeds)}, 4)
    windows = Windows(slots[:, None], *np.zeros((5, seeds)))
    read = placement.compile(jax.vmap(lambda sample: sample.batch(84, 3)))
    batch = placement.get(read(Sample(placement.pad(windows), frames.for_update(windows.slots))))
    assert frames.ring.nbytes > 2**32 + 2 * size
    expected = pixels.reshape(seeds, 4, 84, 84, 3)
    np.testing.assert_array_equal(batch.observation[:, 0, ..., :3], expected[:, 0])
    np.testing.assert_array_equal(batch.next_observation[:, 0], np.concatenate(np.unstack(expected[:, 1:], axis=1), -1))
