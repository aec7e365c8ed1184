"""Runs the injected core on a stand-in for the driver. gpu_program.cpp explains the programs' steps."""
from harness import BUILD, H200_IMAGE, INSTRUCTIONS, Case, needs_core

APP = BUILD / "gpu-program"


@needs_core
class Collector(Case):
    def setUp(self):
        super().setUp()
        self.cupti = self.use_faulty_gpu(chips="GH100 GH100 GA100", image=str(H200_IMAGE))

    def collect(self, steps, *options, metrics=INSTRUCTIONS, **more):
        for name in ("runs", "gpu.log"):
            self.write(name, "")
        program = ["sh", "-c", steps.replace("APP", str(APP))] if "APP" in steps else [APP, *steps.split()]
        self.table = self.table_of(*self.cupti, "--metrics", metrics, *options, "--", *program, **more)
        return self.table["launches"]

    def work(self, *arguments, **more):
        """Each launch's name and work, which every metric of the stand-in counts."""
        # Where no launch could be profiled, the rows have only their times.
        rows = [row for row in self.collect(*arguments, **more) if INSTRUCTIONS in row["values"]]
        self.assertEqual([len(set(row["values"].values())) for row in rows], [1] * len(rows))
        return " ".join(f"{row['kernel']}={row['values'][INSTRUCTIONS]}" for row in rows)

    def runs(self):
        return len(self.read("runs"))
