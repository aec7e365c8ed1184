"""--launcher, with a shell script for a scheduler's faults and with a real one-node Slurm."""
from harness import LETTERS, PAIR, PROGRAM, ROOT, Case, needs_core, needs_slurm, validated

CHIP = "--chip GH100 --metrics dram__bytes,sm__cycles_elapsed,dram__nonsense.sum,lts__t_bytes"


class Scripted(Case):
    def diagnose(self, launcher, *options, **more):
        self.write("launch", f"#!/bin/sh\n{launcher}\n", executable=True)
        return self.json_of("diagnose", "--metrics", LETTERS, "--run", PAIR, "--launcher", "./launch", *options, **more)

    def test_time_in_the_queue_is_no_timeout(self):
        report = self.diagnose('if mkdir queued; then sleep 4; fi; exec "$@"', "--timeout", 2)
        self.assertEqual(report["findings"][0]["minimal_set"], ["b", "e"])
        self.assertEqual(report["probes"]["log"][0]["outcome"], "pass")

    def test_a_schedulers_failure_is_no_metrics(self):
        report = self.diagnose('echo >>jobs; [ $(($(wc -l <jobs) % 5)) != 0 ] || exit 1; exec "$@"')
        self.assertEqual([finding["minimal_set"] for finding in report["findings"]], [["b", "e"]])

    def test_a_scheduler_that_keeps_failing_is_inconclusive(self):
        report = self.diagnose("echo no such partition; exit 1", status=3)
        self.assertEqual(report["findings"], [])
        self.assertIn("no such partition", report["unfinished"])


@needs_core
@needs_slurm
class Slurm(Case):
    def beside_slurm(self, script):
        self.write("script", script)
        return validated(self.shell(f"{ROOT}/tests/support/with-slurm bash -e script"))

    def test_chip_probes_wait_in_the_queue_and_run_side_by_side(self):
        report = self.beside_slurm(f"""
            srun -n2 sh -c 'touch full; sleep 12' &
            until [ -e full ]; do sleep 0.1; done
            {PROGRAM} diagnose {CHIP} --launcher 'srun -n1' --jobs 2 --timeout 8 --json""")
        self.assertEqual([finding["metrics"] for finding in report["findings"]], [["dram__nonsense.sum"]])
        self.assertEqual(list(self.folder.glob("metric-bisect-*")), [])

    def test_a_cancelled_job_is_run_again(self):
        command = "if mkdir once; then scancel $SLURM_JOB_ID; sleep 600; fi"
        report = self.beside_slurm(f"{PROGRAM} check --metrics a --run '{command}' --launcher 'srun -n1' --json")
        self.assertEqual(report["verdict"], "ok")
