"""Times one update in PyTorch, and prints a line of JSON. It measures speed, and is no reference for correctness.

pip install torch
crespjax benchmark --suite update --config=crespt --baseline="python experiments/pytorch_baseline"
"""

import argparse
import ctypes
import json
import platform
import statistics
import time

import light
import paper
import torch

WARM_UP, LEAST_UPDATES, LEAST_SECONDS = 2, 5, 3
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # From glibc's malloc.h.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=["drq", "cresp", "crespt", "crespt_fast"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--tuned", action="store_true", help="channels-last, bfloat16, fused Adam and torch.compile")
    parser.add_argument("--no-compile", action="store_true", help="leave torch.compile out of that")
    options = parser.parse_args()
    torch.set_default_device(options.device)
    torch.backends.cudnn.benchmark = True
    tuned, compiled = options.tuned, options.tuned and not options.no_compile
    if tuned and platform.libc_ver()[0] == "glibc":  # As crespjax does. Page faults would take half of a light update.
        for option, value in ((M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, 2**31 - 1)):
            ctypes.CDLL(None).mallopt(option, value)
    # Where a CPU only emulates bfloat16, float32 is several times faster.
    native = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
    bfloat16 = tuned and (native or options.device != "cpu")
    is_light = options.method == "crespt_fast"
    learner = light.Learner(tuned, compiled) if is_light else paper.Learner(options.method, tuned, compiled)
    seconds: list[float] = []
    while len(seconds) < WARM_UP + LEAST_UPDATES or sum(seconds[WARM_UP:]) < LEAST_SECONDS:
        start = time.perf_counter()
        with torch.autocast(torch.device(options.device).type, torch.bfloat16, enabled=bfloat16):
            learner.update(len(seconds))
        learner.log_alpha.item()  # Waits for the device.
        seconds.append(time.perf_counter() - start)
    median = statistics.median(seconds[WARM_UP:])
    print(json.dumps({**vars(options), "bfloat16": bfloat16, "seconds_per_update": median}))


if __name__ == "__main__":
    main()
