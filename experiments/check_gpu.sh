#!/usr/bin/env bash
# The tests that depend on the device, and then the timings that docs/performance.md gives for a GPU.
#   experiments/check_gpu.sh [--baseline "python experiments/pytorch_baseline --device=cuda"]
set -euo pipefail
cd "$(dirname "$0")/.."
python -c 'import jax, sys; sys.exit(jax.default_backend() != "gpu" and "JAX sees no GPU: install the cuda12 extra.")'
JAX_DISABLE_MOST_OPTIMIZATIONS=0 python -m pytest --quiet --numprocesses=8 --dist=worksteal \
    tests/test_{encoder,group,learner,losses,memory,objectives,predictors,strong_augmentation}.py \
    tests/test_environment.py::test_frames_and_rewards_equal_the_librarys
python -m crespjax benchmark --config=crespt --config.env.task=walker_walk --suite update batching runs --seeds 6 "$@"
python -m crespjax benchmark --config=crespt_fast --suite update loop runs --seeds 1 6 32 "$@"
