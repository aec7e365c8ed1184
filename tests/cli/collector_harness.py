"""Runs the injected core on a stand-in for the driver. gpu_program.cpp explains the programs' steps."""
from harness import BUILD, H200_IMAGE, INSTRUCTIONS, Case, needs_core

APP = BUILD / "gpu-program"


@needs_core
class WithSteps(Case):
    def program_for(self, steps):
        """The command for the steps, or for a shell line that names APP. Its runs are counted afresh."""
        self.write("runs", "")
        return ["sh", "-c", steps.replace("APP", str(APP))] if "APP" in steps else [APP, *steps.split()]

    def runs(self):
        return len(self.read("runs"))


class Collector(WithSteps):
    def setUp(self):
        super().setUp()
        self.cupti = self.use_faulty_gpu(chips="GH100 GH100 GA100", image=str(H200_IMAGE))

    def collect(self, steps, *options, metrics=INSTRUCTIONS, **more):
        self.write("gpu.log", "")
        self.table = self.table_of(*self.cupti, "--metrics", metrics, *options, "--", *self.program_for(steps), **more)
        return self.table["launches"]

    def work(self, *arguments, **more):
        """Each launch's name and work, which every metric of the stand-in counts."""
        # Where no launch could be profiled, the rows have only their times.
        rows = [row for row in self.collect(*arguments, **more) if INSTRUCTIONS in row["values"]]
        self.assertEqual([len(set(row["values"].values())) for row in rows], [1] * len(rows))
        return " ".join(f"{row['kernel']}={row['values'][INSTRUCTIONS]}" for row in rows)
