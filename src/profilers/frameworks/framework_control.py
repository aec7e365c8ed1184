"""Launches a kernel under a framework's own profiler, and says how many that profiler saw.

Its argument is torch, jax or proton.
"""
import atexit
import ctypes
import gzip
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

MAJOR_CAPABILITY = 75


def tell(*words: object) -> None:
    print("@metric-bisect", *words, flush=True)


def describe_process() -> None:
    lines = Path("/proc/self/maps").read_text().splitlines()
    for path in sorted({line.split(None, 5)[5] for line in lines if ".so" in line}):
        name = Path(path).name
        number = ctypes.c_int()
        if name.startswith("libcupti") and ctypes.CDLL(path).cuptiGetVersion(ctypes.byref(number)) == 0:
            tell("cupti", number.value, path)
        elif name.startswith("libcuda.so"):
            driver = ctypes.CDLL(path)
            if driver.cuDriverGetVersion(ctypes.byref(number)) == 0:
                tell("driver", number.value, path)
            if driver.cuDeviceGetAttribute(ctypes.byref(number), MAJOR_CAPABILITY, 0) == 0:
                tell("capability", number.value, path)
        elif "inject" in name.lower() or "sanitizer-collection" in name or path == os.environ.get("CUDA_INJECTION64_PATH"):
            tell("client", 0, path)


def kernels_under_torch(_folder: Path) -> int:
    import torch
    values = torch.ones(1024, device="cuda")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        values.add_(1)
        torch.cuda.synchronize()
    return len([event for event in profile.events() if event.device_type.name == "CUDA"])


def kernels_under_jax(folder: Path) -> int:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax
    values = jax.device_put(jax.numpy.arange(1024), jax.devices("gpu")[0])
    with jax.profiler.trace(str(folder)):
        jax.block_until_ready(values * 3)
    return sum(gzip.decompress(path.read_bytes()).count(b"kernel_details") for path in folder.rglob("*.trace.json.gz"))


def launches_in(node: Any) -> int:
    return int(node.get("metrics", {}).get("count", 0)) + sum(launches_in(child) for child in node.get("children", []))


def kernels_under_proton(folder: Path) -> int:
    import torch
    import triton.profiler
    values = torch.ones(1024, device="cuda")
    triton.profiler.start(str(folder / "control"))
    values.add_(1)
    torch.cuda.synchronize()
    triton.profiler.finalize()
    return launches_in(json.loads((folder / "control.hatchet").read_text())[0])


atexit.register(describe_process)
with tempfile.TemporaryDirectory() as temporary:
    count = {"torch": kernels_under_torch, "jax": kernels_under_jax, "proton": kernels_under_proton}[sys.argv[1]]
    tell("kernels", count(Path(temporary)), "-")
