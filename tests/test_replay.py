import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crespjax.losses import sac
from crespjax.replay import index as replay
from crespjax.replay import journal

EPISODES = st.lists(st.tuples(st.integers(1, 12), st.booleans()), min_size=1, max_size=8)  # (length, terminal)
N_STEP_RETURN = jax.jit(sac.n_step_return, static_argnums=3)


class SecondSeed:
    """Row 1 of an index whose row 0 holds other, shorter episodes."""

    def __init__(self, capacity, slots, stack):
        self._index = replay.Replay(2, capacity, slots, stack, 1)

    def __len__(self):
        return self._index.length(1)

    def begin(self, source):
        return self._index.begin(1, source)

    def add(self, *transition):
        self._index.begin(0, 9)
        self._index.add(0, [99], 99, True)
        return self._index.add(1, *transition)

    def windows(self, positions, span):
        return jax.tree.map(lambda x: x[1], self._index.windows(np.stack([0 * positions, positions]), span))


def fill(episodes, capacity, slots, stack):
    """Feeds a replay and a naive list of whole transitions. A frame is one number."""
    index, ring, naive, frame = SecondSeed(capacity, slots, stack), np.zeros(slots, int), [], 0
    for number, (length, terminal) in enumerate(episodes):
        ring[index.begin(source=number % 3)] = frame = frame + 1
        observation = [frame] * stack
        for t in range(length):
            step = {"action": -len(naive), "reward": len(naive) / 2, "terminal": terminal and t == length - 1}
            ring[index.add([step["action"]], step["reward"], step["terminal"])] = frame = frame + 1
            naive.append(
                step | {"episode": number, "now": observation, "next": (observation := [*observation[1:], frame])}
            )
    return index, ring, naive


def assert_equal_windows(index, ring, stored, length, stack):
    windows = index.windows(np.arange(len(stored)), replay.Span(length, with_last=True))
    frames = ring[windows.slots]
    for position, first in enumerate(stored):
        inside = [step for step in stored[position : position + length] if step["episode"] == first["episode"]]
        padded = inside + inside[-1:] * (length - len(inside))
        assert frames[position].tolist() == [first["now"][0], *first["next"], *inside[-1]["next"]]
        assert frames[position, :stack].tolist() == first["now"]
        assert windows.actions[position, :, 0].tolist() == [step["action"] for step in padded]
        assert windows.rewards[position].tolist() == [step["reward"] for step in padded]
        assert windows.complete[position] == (len(inside) == length)
        assert windows.terminal[position] == first["terminal"]
        assert windows.source[position] == first["episode"] % 3


@settings(max_examples=400)
@given(EPISODES, st.integers(1, 40), st.integers(1, 4), st.integers(1, 7))
def test_replay_equals_the_tail_of_a_naive_list(episodes, capacity, stack, length):
    shortest = min((steps for steps, _ in episodes[:-1]), default=12)  # The last episode is still open.
    index, ring, naive = fill(episodes, capacity, replay.frame_slots(capacity, stack, shortest), stack)
    assert len(index) == min(capacity, len(naive))
    assert_equal_windows(index, ring, naive[-capacity:], length, stack)


@settings(max_examples=200)
@given(EPISODES, st.integers(1, 40), st.integers(1, 4), st.integers(1, 7))
def test_short_episodes_cost_capacity_and_never_a_wrong_frame(episodes, capacity, stack, length):
    index, ring, naive = fill(episodes, capacity, replay.frame_slots(capacity, stack, 1000), stack)
    assert 0 < len(index) <= capacity
    assert_equal_windows(index, ring, naive[-len(index) :], length, stack)


@settings(max_examples=300)
@given(EPISODES, st.integers(1, 40), st.integers(1, 4), st.integers(1, 7), st.integers(2, 7), st.booleans())
def test_n_step_returns_equal_a_naive_lists(episodes, capacity, stack, length, n_step, with_last):
    index, ring, naive = fill(episodes, capacity, replay.frame_slots(capacity, stack, 1), stack)
    stored = naive[-capacity:]
    positions = np.arange(40) % len(stored)  # One shape, and so few compilations.
    windows = index.windows(positions, replay.Span(length, with_last, n_step))
    rewards, discounts = np.asarray(N_STEP_RETURN(*windows.lookahead[:3], 0.9))
    for row, position in enumerate(positions):
        taken = [
            step for step in stored[position : position + n_step] if step["episode"] == stored[position]["episode"]
        ]
        assert rewards[row] == pytest.approx(sum(0.9**t * step["reward"] for t, step in enumerate(taken)), 1e-5)
        assert discounts[row] == pytest.approx(0 if taken[-1]["terminal"] else 0.9 ** len(taken))
        assert ring[windows.slots[row, -stack:]].tolist() == taken[-1]["next"]
        actions = windows.lookahead[3][row]
        np.testing.assert_array_equal(
            actions[: len(taken)], index.windows(positions, replay.Span(n_step)).actions[row, : len(taken)]
        )
        assert not actions[len(taken) :].any()
    alone = index.windows(positions, replay.Span(length, with_last))
    np.testing.assert_equal(windows[1:-1], alone[1:-1])
    np.testing.assert_array_equal(windows.slots[:, :-stack], alone.slots)


@pytest.mark.parametrize("with_last", [False, True])
def test_the_lookahead_and_the_last_observation_are_each_their_own(with_last):
    index, ring, _ = fill([(6, False)], 8, 12, 3)
    windows = index.windows(np.array([1]), replay.Span(2, with_last, 4))
    batch = replay.assemble(windows, ring[windows.slots][..., None, None, None], 3)
    assert np.ravel(batch.lookahead.observation).tolist() == [4, 5, 6]
    assert np.ravel(batch.last_observation).tolist() == ([2, 3, 4] if with_last else [None])


def test_a_batch_stacks_the_frames_that_its_windows_name():
    index, ring, _ = fill([(5, False)], 8, 12, 3)
    windows = index.windows(np.array([1]), replay.Span(3, with_last=True))
    batch = replay.assemble(windows, ring[windows.slots][..., None, None, None], 3)
    assert [np.ravel(observation).tolist() for observation in batch[:3]] == [[1, 1, 2], [1, 2, 3], [3, 4, 5]]


def test_only_segments_that_a_checkpoint_or_the_present_needs_are_kept():
    names = [journal.segment_name(start, start + 10) for start in range(0, 100, 10)]
    assert journal.needed(names, 30, history=15) == names[1:3]
    assert journal.needed(names, 100, history=15) == names[8:]
