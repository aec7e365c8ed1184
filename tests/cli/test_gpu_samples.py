"""NVIDIA's cuda-samples end under the collector as they do alone. CUDA_SAMPLES names a folder of the built programs."""
import os
import subprocess
import unittest

from gpu_harness import needs_gpu
from harness import INSTRUCTIONS, Case

SAMPLES = os.environ.get("CUDA_SAMPLES")


@needs_gpu
@unittest.skipUnless(SAMPLES, "no CUDA_SAMPLES")
class Samples(Case):
    def test_each_ends_as_it_does_alone(self):
        names = sorted(os.listdir(SAMPLES))
        one = f"timeout 100 {SAMPLES}/$0 >$0.log 2>&1; echo $? >$0.status"
        command = ["sh", "-c", f"ls {SAMPLES} | xargs -n1 -P8 sh -c '{one}'"]
        subprocess.run(command, cwd=self.folder, check=True)
        alone = {name: self.read(f"{name}.status") for name in names}
        for options in ((), ("--metrics", INSTRUCTIONS, "--per-kernel", 2)):
            with self.subTest(options):
                self.run_tool("collect", *options, "--out", "table.csv", "--overwrite", "--", *command, status=None)
                print(f"{len(names)} samples, {list(alone.values()).count('0' + chr(10))} of which pass alone:", self.errors)
                changed = [name for name in names if self.read(f"{name}.status") != alone[name]]
                self.assertEqual([(name, self.read(f"{name}.status"), self.read(f"{name}.log")[-300:]) for name in changed], [])
