"""The noise in the critic's gradient under each way of taking views, at a run's last checkpoint. Prints noise.csv."""

import copy
import functools
import sys
from collections.abc import Callable, Iterator

import jax
import numpy as np
import optax

from crespjax.agent import Params
from crespjax.batch import Batch
from crespjax.learner import Learner, State
from crespjax.training import checkpoints, journal
from crespjax.training.experience import Experience, Sample
from crespjax.training.group import Group, usual_tuning
from crespjax.training.memory import plan_on_host
from crespjax.training.placement import Placement
from crespjax.training.preparation import prepare
from crespjax.training.run_directory import RunDirectory

# Samples are independent, so a ratio of variances is the same at any batch size. Small batches measure it soonest.
BATCH_SIZE, BATCHES, BLOCKS = 4, 100, 10
ARMS = {"separate": {"share_pass": False}, "shared": {"share_pass": True}, "one view": {"views": 1}}


def variances(
    learner: Learner, state: State, samples: Sample, batch: Callable[[Sample], Batch]
) -> dict[str, jax.Array]:
    """Of each part's gradient over the samples, summed over its weights."""

    def add(carry: tuple[State, Params], sample: Sample) -> tuple[tuple[State, Params], dict[str, jax.Array]]:
        state, total = carry
        gradient = learner.gradients(state, batch(sample))[0]["critic"]
        squares = {part: optax.tree.norm(gradient[part], squared=True) for part in gradient}
        return (state._replace(updates=state.updates + 1), optax.tree.add(total, gradient)), squares

    zeros = optax.tree.zeros_like({part: state.params[part] for part in learner.parts["critic"]})
    (_, total), squares = jax.lax.scan(add, (state, zeros), samples)
    return {
        part: (squares[part].sum() - optax.tree.norm(total[part], squared=True) / BATCHES) / (BATCHES - 1)
        for part in total
    }


def rows(workdir: str) -> Iterator[str]:
    """Of the run's first seed. The arms have the same batches and keys."""
    directory = RunDirectory(workdir)
    config, benchmark, _ = prepare(directory.config())
    config.learner.batch_size = BATCH_SIZE
    group = Group(config, benchmark.action_size, Placement(len(config.seeds)))
    plan = plan_on_host(config, benchmark)
    experience = Experience(config, benchmark.action_size, group.learner.objective, plan, group.placement)
    checkpoint = checkpoints.read(checkpoints.saved(directory.checkpoints)[0])
    experience.restore(journal.read_segment(directory.replay / name) for name in checkpoint.progress["segments"])
    state = checkpoint.shaped_like({"state": group.template(experience.sample(0))})["state"]
    state = jax.tree.map(lambda x: x[0], state)
    batch = functools.partial(Sample.batch, image_size=config.env.image_size, stack=config.env.frame_stack)

    for arm, changes in ARMS.items():
        changed = copy.deepcopy(config)
        changed.augment.update(changes)
        learner = Learner(changed, benchmark.action_size, usual_tuning(config, group.placement))
        measure = jax.jit(functools.partial(variances, learner, batch=batch))
        for block in range(BLOCKS):
            samples = [experience.sample(block * BATCHES + number) for number in range(BATCHES)]
            samples = jax.tree.map(lambda *xs: np.stack([np.asarray(x)[0] for x in xs]), *samples)
            for part, variance in measure(state._replace(updates=np.int32(block * BATCHES)), samples).items():
                # The loss sums over its views.
                yield f"{config.name},{config.seeds[0]},{arm},{block},{part},{variance / changed.augment.views**2:.5g}"


if __name__ == "__main__":
    print("name,seed,arm,block,part,variance")
    for workdir in sys.argv[1:]:
        for row in rows(workdir):
            print(row, flush=True)
