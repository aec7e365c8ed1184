"""The collector leaves a program as it was, with its graphs, faults, libraries and processes."""
import fcntl
import json
import unittest

from collector_harness import APP, Collector
from harness import BUILD, INSTRUCTIONS, IS_SANITIZED, TEN, kernel_names


class Graphs(Collector):
    def test_a_chain_gives_a_row_for_each_node_and_follows_changes(self):
        for replay in ("kernel", "application"):
            self.assertEqual(self.work("k=9 chain:a=1,b=2 graph change:3 graph", "--replay", replay, metrics=TEN),
                             "k=9 a=1 b=2 a=1 b=3")
            self.assertEqual([row.get("flags") for row in self.table["launches"]], [None] + [["graph-node"]] * 4)
        self.assertEqual(self.work("chain:a=1,nccl,b=2 graph graph", "--kernel", "b"), "b=2 b=2")

    def test_a_graph_with_branches_gives_a_row_for_each_node(self):
        self.assertEqual((self.work("branches:a=1,b=2 graph graph"), self.runs()), ("a=1 b=2 a=1 b=2", 1))

    def test_branches_that_must_overlap_are_measured_whole(self):
        whole = "k=9 [graph of 3 nodes, first exchange]=7 k=8"
        steps = "k=9 branches:exchange=1,exchange=2,b=4 graph k=8"
        self.assertEqual((self.work(steps, "--skip-kernel", "exchange"), self.runs()), (whole, 1))
        self.assertEqual(self.table["launches"][1]["flags"], ["whole-graph", "includes-launch-overhead"])
        self.assertEqual(self.work(steps, "--skip-kernel", "exchange", "--replay", "kernel", metrics=TEN, status=1), "k=9 k=8")
        self.assertEqual(self.work(steps, metrics=TEN), whole)
        self.assertIn("measured whole", self.errors)
        self.assertEqual(self.work("k=9 branches:nccl,b graph", status=1), "k=9")

    def test_a_driver_that_lacks_newer_calls_gives_whole_graphs(self):
        self.environment["FAULTY_LACKS"] = "cuGraphGetEdges_v2 cuFuncGetName"
        self.assertEqual(self.work("chain:a=1,b=2 graph"), "[graph of 2 nodes]=3")

    def test_a_node_that_a_stream_refuses_still_runs(self):
        self.environment["FAULTY_LACKS"] = "cuLaunchKernelEx"
        self.assertEqual(self.work("APP k=9 chain:a=1,b=2 graph graph && touch right", status=1), "k=9")
        self.assertEqual(("4 launches in graphs" in self.errors, (self.folder / "right").exists()), (True, True))

    def test_graphs_on_two_threads(self):
        rows = self.collect("chain:" + ",".join(["a=1"] * 20) + " graphthreads", "--kernel", "^a")
        self.assertEqual(sum(row["values"][INSTRUCTIONS] for row in rows), 1000)

    def test_a_driver_that_ignores_the_substitute_runs_nothing_twice(self):
        self.environment["FAULTY_IGNORE_SUBSTITUTE"] = "1"
        self.assertEqual(self.work("chain:a=1,b=2 graph graph", status=1), "[graph of 2 nodes, first a]=3")

    def test_a_launch_beside_a_capture_does_not_break_it(self):
        self.assertEqual(self.work("a=1 beside:b=2 c=3", status=1), "a=1 c=3")
        self.assertIn("being captured", self.errors)


class TheProgramIsNotChanged(Collector):
    def unharmed(self, steps, *options, **more):
        work = self.work(f"APP {steps} && touch right", *options, **more)
        self.assertTrue((self.folder / "right").exists(), self.errors)
        (self.folder / "right").unlink()
        return work

    def test_work_that_waits_for_the_program_is_not_waited_for(self):
        for steps, options in (("aside:waits", ("--skip-kernel", "waits")), ("aside:waits", ("--kernel", "^[abc]")),
                               ("waitvalue", ())):
            with self.subTest(steps=steps, options=options):
                self.assertEqual(self.unharmed(f"a=1 {steps} b=2 b=3 release c=4", *options, status=1), "a=1 c=4")
                self.assertIn("2 launches ran unprofiled", self.errors)

    def test_launches_that_were_all_missed_are_not_called_none(self):
        self.assertEqual(self.unharmed("waitvalue a release", status=1), "")
        self.assertNotRegex(self.errors, "(?i)no.kernel")

    def test_a_fault_of_the_programs_own_is_its_to_handle(self):
        self.assertEqual(self.unharmed("a=1 faults expectfault", status=1), "a=1")

    def test_a_failure_of_ours_lets_it_go_on(self):
        self.shell("touch gpu.log.gpu0")
        with open(self.folder / "gpu.log.gpu0") as counters:
            fcntl.flock(counters, fcntl.LOCK_EX)
            self.assertEqual(self.unharmed("a=1 chain:b,c graph", status=1), "")
        self.assertIn("HARDWARE_BUSY", self.errors)

    def test_a_node_that_cannot_reach_our_folder(self):
        self.assertEqual(self.work("APP a=1; METRIC_BISECT_REPLIES=/nowhere APP b && touch right", status=1), "a=1")
        self.assertEqual(("cannot write to /nowhere" in self.errors, (self.folder / "right").exists()), (True, True))

    def test_signal_handlers_forks_and_contexts(self):
        self.assertEqual(self.unharmed("a=1 chainhandler fork retain nocontext:b=2 c=3"), "a=1 b=2 c=3")
        self.assertEqual((self.read("gpu.log").count("session"), self.runs()), (1, 1))
        self.assertEqual(self.unharmed("a=1 green b=2"), "a=1 b=2")


class Loading(Collector):
    @unittest.skipIf(IS_SANITIZED, "it shares the sanitizer's runtime")
    def test_the_library_needs_no_cxx_library_and_exports_only_its_entry_points(self):
        library = BUILD / "libmetric-bisect-inject.so"
        self.assertEqual(self.shell(f"nm -D --defined-only -j {library}").split(),
                         ["InitializeInjection", "InitializeInjectionNvtx2", "InitializeInjectionNvtxExtension"])
        self.assertNotRegex(self.shell(f"readelf -d {library}"), r"libstdc|libre2|libgcc|libboost")

    def test_a_collector_that_was_never_loaded_says_so(self):
        self.collect("env -u CUDA_INJECTION64_PATH APP a", status=1)
        self.assertIn("the collector was never loaded", self.errors)

    def test_a_cupti_that_is_too_new_for_the_driver_gives_way(self):
        self.write("cuda-12/libcupti.so.12", (BUILD / "faulty-gpu/libcupti.so.99").read_bytes())
        self.environment.update(CUDA_HOME=str(self.folder / "cuda-12"), FAULTY_DRIVER="12080")
        report = self.json_of("diagnose", "--metrics", INSTRUCTIONS, "--max-probes", 1, status=3)
        if report["target"]["profiler_version"] != "12.9":
            self.assertEqual(report["target"]["profiler_version"], "12.8")
            self.assertIn("too new for this driver", " ".join(report["notes"]))

    def test_the_cupti_of_the_programs_python_comes_first_unless_it_cannot_do_the_job(self):
        python = self.write("venv/bin/python3", f'#!/bin/sh\nexec {APP} "$@"\n', executable=True)
        library = "venv/lib/python3.12/site-packages/nvidia/cuda_cupti/lib/libcupti.so.12"
        self.write(library, (BUILD / "faulty-gpu/libcupti.so.99").read_bytes())
        report = self.json_of("diagnose", "--metrics", INSTRUCTIONS, "--max-probes", 1, "--", python, "a", status=3)
        self.assertIn("venv/lib", json.dumps(report["target"]))
        self.write(library, (BUILD / "libmetric-bisect-inject.so").read_bytes())
        self.start("diagnose", "--metrics", INSTRUCTIONS, "--max-probes", 1, "--out", "r.json", "--", python, "a").communicate()
        self.assertIn("libcupti.so.12 is too old, so this CUPTI is used", self.read("r.json"))


class Processes(Collector):
    def test_ranks_that_never_replied_are_reported(self):
        steps = "export WORLD_SIZE=3; RANK=1 APP a=1; RANK=2 true"
        for options, status in (((), 0), (("--launcher", "env"), 1)):
            self.assertEqual(self.work(steps, *options, status=status), "a=1")
            self.assertIn("2 ranks of the job: 0 and 2", self.errors.replace("0, 2", "0 and 2"))

    def test_torchrun_starts_only_the_ranks_of_its_own_node(self):
        self.collect("export WORLD_SIZE=4 LOCAL_WORLD_SIZE=2; RANK=2 LOCAL_RANK=0 APP a; RANK=3 LOCAL_RANK=1 APP b")
        self.assertNotIn("ranks", self.errors)

    def test_a_programs_own_x_is_not_taken_for_the_launchers(self):
        mpiexec = self.write("mpiexec", '#!/bin/sh\n[ "$1" = -n ] && shift 2 && exec "$@"\n', executable=True)
        table = self.json_of("collect", *self.cupti, "--", mpiexec, "-n", "1", APP, "-x")
        self.assertEqual(kernel_names(table["launches"]), ["-x"])

    def test_open_mpi_is_told_to_pass_our_variables_on(self):
        # It sends another node only the variables that it is told to, in one of its two ways.
        mpirun = self.write("mpirun", """#!/bin/sh
names=$(echo "$OMPI_MCA_mca_base_env_list" | tr ';' ' ')
[ "$1" = -x ] && [ -n "$names" ] && exit 1
while [ "$1" = -x ]; do names="$names $2"; shift 2; done
for name in $(env | grep -oE '^(METRIC_BISECT|CUDA_INJ|NVTX_INJ)[A-Z0-9_]*'); do
  case " $names " in *" $name "*) ;; *) unset "$name" ;; esac
done
exec "$@"
""", executable=True)
        for options in ((), ("-x", "A")):
            table = self.json_of("collect", *self.cupti, "--metrics", INSTRUCTIONS, "--", mpirun, *options, APP, "a")
            self.assertEqual(kernel_names(table["launches"]), ["a"])

    def test_processes_on_one_gpu_take_turns(self):
        self.assertEqual(sorted(self.work("APP a=1 touch:first wait:second a=3 & APP wait:first b=2 touch:second; wait").split()),
                         ["a=1", "a=3", "b=2"])

    def test_the_counters_of_a_process_that_died_are_waited_for(self):
        self.assertEqual(self.work("APP a=1 sync _exit; FAULTY_BUSY_STARTS=3 APP b=2"), "a=1 b=2")

    def test_processes_on_different_gpus_keep_their_sessions(self):
        self.collect("APP a touch:first wait:second a & APP device:1 wait:first b touch:second; wait")
        self.assertEqual(self.read("gpu.log").count("session"), 2)

    def test_ranks_are_joined_whichever_starts_first(self):
        steps = "if [ -s runs ]; then RANK=1 APP k=9; RANK=0 APP k=1; else RANK=0 APP k=1; RANK=1 APP k=9; fi"
        self.assertEqual(self.work(steps, "--replay", "application", metrics=TEN), "k=1 k=9")

    def test_another_kind_of_gpu_is_left_out(self):
        self.assertEqual(self.work("a=1 device:2 b=2", status=1), "a=1")
        self.assertIn("another kind of GPU", self.errors)
