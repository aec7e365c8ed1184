"""What the suites that need a real GPU share."""
import functools
import importlib.util
import os
import shutil
import subprocess
import tempfile
import unittest

from harness import FIXTURES, HAS_CORE, HAS_GPU

needs_gpu = unittest.skipUnless(HAS_GPU and HAS_CORE and shutil.which("nvcc"), "no GPU, or no nvcc")
needs_ncu = unittest.skipUnless(shutil.which("ncu"), "no ncu")
needs_pm_sampling = unittest.skipUnless(os.environ.get("TEST_PM_SAMPLING"), "it may lock the clocks; set TEST_PM_SAMPLING=1")
# Set GPU_PROGRAMS to a folder to keep the built programs between runs.
TEMPORARY = tempfile.TemporaryDirectory()
PROGRAMS = os.environ.get("GPU_PROGRAMS", TEMPORARY.name)


def needs_module(name):
    return unittest.skipUnless(importlib.util.find_spec(name), f"no {name}")


@functools.cache
def built(name, *options):
    path = f"{PROGRAMS}/{name}"
    if not os.path.exists(path):
        subprocess.run(["nvcc", "-std=c++20", "-arch=native", FIXTURES / f"programs/{name}.cu", "-o", path, "-ldl", *options],
                       check=True)
    return path
