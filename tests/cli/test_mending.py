"""A failing command ends with its cause, a remedy that runs when it is pasted, and a table."""
import json
import os
import shlex
import shutil
import subprocess
import unittest

from harness import BUILD, FIXTURES, INSTRUCTIONS, ROOT, TEN, Case, kernel_names, needs_core, needs_slurm, rows_of, validated

GPU_PROGRAM = str(BUILD / "gpu-program")
# Names that both the stand-in ncu and the real CUPTI know. The stand-in takes two passes for them.
METRICS = ["dram__bytes.sum", "sm__cycles_active.sum", INSTRUCTIONS]
SASS = "smsp__sass_inst_executed"
NCU = ["ncu", "--clock-control", "none", "--metrics", ",".join(METRICS)]


@needs_core
class Mending(Case):
    def setUp(self):
        super().setUp()
        self.cupti = self.use_faulty_gpu(chips="GH100")
        self.plant()
        self.write("parent", '#!/bin/sh\n"$@"\nexit $?\n', executable=True)

    def plant(self, **scenario):
        self.use_stand_ins(counters=["sm__cycles_active", "smsp__inst_executed", "lts__hits", "lts__misses", SASS], **scenario)
        self.environment["PATH"] += f":{BUILD}"

    def mend(self, *command, status=0, options=(), **more):
        """Keeps the report, its first finding, its best remedy and the table's kernels."""
        self.report = self.json_of("diagnose", *self.cupti, *options, "--collect", "data.csv", "--", *command,
                                   status=status, **more)
        self.finding = (self.report["findings"] + [{}])[0]
        self.remedy = self.report["remedies"][0]
        self.command = shlex.join(self.remedy["command"])
        self.assertTrue(self.remedy["verified"])
        for probe in self.remedy["evidence"]:
            self.assertEqual(self.report["probes"]["log"][probe]["outcome"], "pass")
        if (self.folder / "data.csv").exists():
            self.rows = rows_of(self.read("data.csv"))
            self.kernels = kernel_names(self.rows)
        piped = f"printf %s {shlex.quote(more['stdin'])} | " if "stdin" in more else ""
        self.assertNotRegex(self.shell(piped + self.command), "==ERROR==|were profiled|No reports")

    def blames(self, verdict, *options):
        self.assertEqual((self.report["verdict"], self.finding["options"]), (verdict, list(options)))


class Options(Mending):
    def test_a_misspelt_kernel(self):
        self.mend(*NCU, "-k", "bfore", "--cache-control", "none", GPU_PROGRAM, "before", "after", status=1)
        self.blames("no-kernels", "-k bfore")
        self.assertEqual(self.remedy["command"],
                         [*NCU, "-k", "before", "--cache-control", "none", GPU_PROGRAM, "before", "after"])
        self.assertEqual(self.kernels, ["before"])
        self.assertIn("`-k before` in place of `-k bfore`", self.remedy["losses"][0])

    def test_a_misspelt_metric_and_its_correction_are_not_counted_as_two(self):
        self.plant(fail_together=[METRICS[:2]])
        text = self.run_tool("diagnose", *self.cupti, "--", *NCU[:-1], f"{METRICS[0]},sm__cycls_active.sum", GPU_PROGRAM, "a")
        self.assertIn("your command's metrics cannot be collected in one run", text)

    def test_a_guess_at_an_option_keeps_its_meaning(self):
        for slip in ("-S", "--skip"):
            with self.subTest(slip):
                self.mend(*NCU, slip, "2", "-c", "1", GPU_PROGRAM, "a", "b", "c")
                self.assertEqual(self.kernels, ["c"])

    def test_an_unknown_option_beside_a_count_may_have_been_a_filter(self):
        self.mend(*NCU, "--nvtx", "--within", "step/", "-c", "1", GPU_PROGRAM, "a", "push:step", "b", "pop", status=1)
        self.assertIn("If that was meant to choose launches", self.remedy["losses"][0])

    def test_a_mended_filter_chooses_the_launches_that_get_only_times(self):
        self.json_of("diagnose", *self.cupti, "--collect", "data.csv", "--", *NCU, "--nvtx", "--nvtx-include", "step",
                     GPU_PROGRAM, "add", "push:step", "exchange", "pop", status=1)
        self.assertEqual(kernel_names(rows_of(self.read("data.csv"))), ["exchange"])

    def test_a_skipped_kernel_that_must_overlap_is_not_taken_for_the_one_that_breaks(self):
        self.plant(breaks="mul")
        self.mend(*NCU, "-s", "1", GPU_PROGRAM, "exchange", "add", "mul")
        self.assertEqual(self.kernels, ["add", "mul"])
        self.assertNotIn("wait for each other", self.finding["cause"])

    def test_a_kernels_name_given_as_its_base(self):
        self.mend(*NCU, "--kernel-name-base", "after", GPU_PROGRAM, "before", "after")
        self.blames("setup", "--kernel-name-base after")
        self.assertEqual(self.kernels, ["after"])

    def test_a_device_by_its_number_in_the_machine(self):
        self.use_faulty_gpu(chips="GH100 GH100")
        self.mend("CUDA_VISIBLE_DEVICES=1", *NCU, "--devices", "1", GPU_PROGRAM, "before")
        self.blames("no-kernels", "--devices 1")
        self.assertIn("CUDA_VISIBLE_DEVICES", self.finding["cause"])

    def test_a_list_of_sections_and_an_equals_sign(self):
        self.mend("ncu", "--section", "Occupancy,LaunchStats", "-k=after", GPU_PROGRAM, "before", "after")
        self.assertIn("--section Occupancy --section LaunchStats -k after", self.command)

    def test_a_guess_writes_and_runs_nothing_new(self):
        self.write("mine.ncu-rep", "precious")
        self.write("settings", "precious")
        self.mend(*NCU, "--no-force-overwrite", "-o", "mine", "--cfg-file", "settings", GPU_PROGRAM, "before")
        self.assertEqual((self.read("mine.ncu-rep"), self.read("settings")), ("precious", "precious"))
        self.write("decoy", "#!/bin/sh\ntouch ran\n", executable=True)
        self.refused("diagnose", "--", *NCU, "--unheard-of", "./decoy", GPU_PROGRAM, saying="Nothing was run")
        self.assertFalse((self.folder / "ran").exists())

    def test_part_of_a_name_needs_regex(self):
        self.mend(*NCU, "-k", "gemm", GPU_PROGRAM, "fill", "big_gemm_nn", status=1)
        self.assertIn("-k regex:gemm", self.command)

    def test_with_no_trace_the_profilers_own_list_serves(self):
        self.mend(*NCU, "-k", "shfit", "true", status=1)
        self.assertEqual(self.kernels, ["shift"])
        self.assertIn("unknown whether any are missing", self.remedy["unchecked"][0])

    def test_a_skip_past_the_last_launch(self):
        self.mend(*NCU, "-s", "100", "-c", "1", GPU_PROGRAM, "before", "after", status=1)
        self.blames("no-kernels", "-s 100")
        self.assertIn("only 2 launches", self.finding["cause"])
        self.assertEqual(self.kernels, ["after"])

    def test_a_program_that_never_starts_the_profiler(self):
        self.mend(*NCU, "--profile-from-start", "off", GPU_PROGRAM, "before", status=1)
        self.blames("no-kernels", "--profile-from-start off")
        self.assertIn("cudaProfilerStart", self.finding["cause"])

    def test_range_replay_with_no_range(self):
        self.mend(*NCU, "--replay-mode", "range", GPU_PROGRAM, "before", "after")
        self.blames("no-kernels", "--replay-mode range")
        self.assertEqual(self.kernels, ["before", "after"])

    def test_a_metric_that_only_the_wrong_option_refused_is_kept(self):
        self.mend(*NCU[:-1], f"{NCU[-1]},{SASS}.sum", "--replay-mode", "range", GPU_PROGRAM, "before", "after")
        self.assertEqual((len(self.report["findings"]), self.remedy["missing"]["metrics"]), (1, []))
        self.assertIn(SASS, self.read("data.csv"))

    def test_a_pattern_is_respelt_as_the_kernels_spell_it(self):
        self.mend(*NCU, "-k", "regex:layernorm", GPU_PROGRAM, "fill", "vectorized_layer_norm_kernel", "LayerNormBackward",
                  status=1)
        self.assertEqual(self.kernels, ["vectorized_layer_norm_kernel", "LayerNormBackward"])

    def test_a_count_without_its_filter_is_a_loss(self):
        self.mend(*NCU, "-k", "regex:attention", "-c", "1", GPU_PROGRAM, "fill", "gemm", status=1)
        self.assertIn("does not profile what `-k regex:attention` asks for", self.remedy["losses"][0])

    def test_options_that_are_refused_together_keep_the_filter(self):
        self.mend(*NCU, "--replay-mode", "range", "-k", "after", GPU_PROGRAM, "before", "after")
        self.blames("setup", "--replay-mode range", "-k after")
        self.assertEqual(self.kernels, ["after"])

    def test_nvtx_ranges(self):
        for typed, cause, status in (("train_step", "slash", 0), ("trian_step/", "train_step/", 1)):
            self.mend(*NCU, "--nvtx", "--nvtx-include", typed, GPU_PROGRAM, "before", "push:train_step", "step", "pop",
                      status=status)
            self.blames("no-kernels", "--nvtx-include " + typed)
            self.assertIn(cause, self.finding["cause"])
            self.assertIn("--nvtx-include train_step/", self.command)
            self.assertEqual(self.kernels, ["step"])

    def test_kernels_in_a_child(self):
        self.mend(*NCU, "--target-processes", "application-only", "./parent", GPU_PROGRAM, "before")
        self.blames("no-kernels", "--target-processes application-only")
        self.assertIn("--target-processes all", self.command)

    def test_an_old_ncu_gets_no_new_option_and_needs_to_be_told_of_children(self):
        self.plant(version="2022.3.0.0")
        self.mend(*NCU, "./parent", GPU_PROGRAM, "before")
        self.assertIn("child process", self.finding["cause"])
        self.assertIn("--target-processes all", self.command)

    def test_an_option_of_another_name_and_a_file_that_exists(self):
        self.write("mine.ncu-rep", "precious")
        self.mend(*NCU, "--output", "mine", GPU_PROGRAM, "before")
        self.assertEqual([finding["options"] for finding in self.report["findings"]], [["--output mine"], ["--export mine"]])
        self.assertEqual((self.read("mine.ncu-rep"), self.read("mine-2.ncu-rep")), ("precious", "report"))

    def test_two_filters_that_are_both_wrong(self):
        self.mend(*NCU, "-k", "bfore", "-s", "9", GPU_PROGRAM, "beforex3", "after", status=1)
        self.assertEqual(sorted(finding["options"] for finding in self.report["findings"]), [["-k bfore"], ["-s 9"]])
        self.assertEqual(self.kernels, ["before"] * 3)

    def test_runs_that_differ(self):
        self.mend(*NCU, "--replay-mode", "application", GPU_PROGRAM, "before", "moreyxrun")
        self.blames("replay", "--replay-mode application")
        self.assertEqual(self.finding["breakage"], "runs-differ")
        self.assertNotIn("--replay-mode", self.command)


class Metrics(Mending):
    def test_a_command_that_works_is_ok_at_once(self):
        self.plant(partial="Nvlink")
        report = self.json_of("diagnose", *self.cupti, "--collect", "data.csv", "--", "ncu", "--set", "full", GPU_PROGRAM, "a")
        self.assertEqual((report["verdict"], report["probes"]["run"], report["remedies"]), ("ok", 2, []))
        self.assertEqual((report["coverage"], len(rows_of(self.read("data.csv")))), ({"launches": 1, "profiled": 1}, 1))
        self.assertRegex(" ".join(report["notes"]), "lacks nvlrx__bytes.sum.*ncu --clock-control none --set full")

    def test_a_misspelt_metric(self):
        self.mend("ncu", "--metrics", "dram__byts.sum", GPU_PROGRAM, "before", status=1)
        self.assertEqual((self.finding["metrics"], self.rows[0]["dram__bytes.sum"]), (["dram__byts.sum"], "1000"))

    def test_a_misspelt_list_loses_no_default_section(self):
        self.mend("ncu", "--metrcs", METRICS[0], "env", "A=1", GPU_PROGRAM, "before")
        self.assertEqual((self.remedy["missing"], self.kernels), ({"metrics": [], "kernels": []}, ["before"]))
        self.assertNotIn("unchecked", self.remedy)

    def test_a_bad_metric_behind_env(self):
        self.mend("A=1", *NCU[:-1], NCU[-1] + ",nvlrx__bytes.sum", GPU_PROGRAM, "before", status=1)
        self.assertEqual((self.report["verdict"], self.remedy["missing"]["metrics"]), ("bad-metric", ["nvlrx__bytes.sum"]))
        self.assertEqual(self.remedy["command"], ["env", "A=1", *NCU, GPU_PROGRAM, "before"])

    def test_a_program_that_ncu_kills_is_never_run_to_its_end(self):
        self.mend(*NCU[:-1], NCU[-1] + ",nvlrx__bytes.sum", "--kill", "yes", "-c", "2", GPU_PROGRAM, "stepx2000000000", status=1)
        self.assertEqual((self.report["verdict"], self.kernels), ("bad-metric", ["step", "step"]))

    def test_split_runs_keep_the_filter_and_have_files_of_their_own(self):
        self.plant(fail_together=[METRICS[:2]])
        self.mend(*NCU, "-k", "bfore", "-o", "out", GPU_PROGRAM, "before", "after", status=1)
        self.assertEqual([finding["category"] for finding in self.report["findings"]], ["no-kernels", "metric-conflict"])
        self.assertEqual(sorted(path.name for path in self.folder.glob("*.ncu-rep")), ["out-1.ncu-rep", "out-2.ncu-rep"])
        [row] = rows_of(self.read("data.csv"))
        self.assertEqual([row["kernel"]] + [row[name] for name in METRICS], ["before"] + ["1000"] * 3)

    def test_one_bad_metric_does_not_cost_its_section(self):
        self.plant(members={"Nvlink": ["lts__bytes.sum", "sm__reads.sum"]}, fail_together=[["sm__reads.sum"]])
        self.mend("ncu", "--section", "regex:N.*k|Occ", GPU_PROGRAM, "before", status=1)
        self.assertEqual(self.finding["metrics"], ["sm__reads.sum"])
        self.assertIn("--section Occupancy --metrics lts__bytes.sum", self.command)


class Kernels(Mending):
    def breaks(self, breakage, *kernels):
        self.assertEqual((self.finding["breakage"], self.finding["kernels"]), (breakage, list(kernels)))

    def test_a_kernel_that_cannot_be_replayed(self):
        self.mend(*NCU, GPU_PROGRAM, "before", "once", "after")
        self.breaks("not-replayable", "once")
        self.assertIn("--replay-mode application", self.command)
        self.assertEqual(self.kernels, ["before", "once", "after"])

    def test_kernels_that_must_overlap(self):
        self.mend(*NCU, "-k", "regex:e", GPU_PROGRAM, "before", "exchangex2", "fill", "after", status=1)
        self.breaks("must-overlap", "exchange")
        self.assertEqual(self.remedy["missing"]["kernels"], ["exchange"])
        self.assertEqual([(row["kernel"], bool(row[INSTRUCTIONS]), row["duration"]) for row in self.rows],
                         [("before", True, "1"), ("exchange", False, "1"), ("exchange", False, "1"), ("after", True, "1")])

    def test_nvprof_keeps_its_own_filter_and_states_a_dropped_option(self):
        self.plant(kernels=["gemm", "norm", "relu"], breaks="gemm")
        self.mend("nvprof", "--kernels", "gemm|relu", "--profile-child-processes", "-m", "ipc", GPU_PROGRAM, "gemm",
                  "norm", "relu", status=None)
        self.assertEqual(self.remedy["missing"]["options"], ["--profile-child-processes"])
        self.assertIn("gemm|relu", self.command)

    def test_a_newer_ncu_lets_them_overlap(self):
        self.plant(version="2026.1.0.0")
        self.mend(*NCU, GPU_PROGRAM, "before", "exchangex2")
        self.assertIn("--communicator shmem", self.command)

    def test_each_communicator_is_tried_with_each_replay_mode(self):
        self.plant(version="2026.1.0.0", overlaps_with=["tcp", "application"])
        self.write("mpirun", '#!/bin/sh\nfor rank in 0 1 2; do RANK=$rank "$@" || exit; done\n', executable=True)
        self.mend("./mpirun", *NCU, GPU_PROGRAM, "exchange", status=None)
        self.assertRegex(self.command, "--communicator tcp --communicator-tcp-num-peers 3 --lockstep.* --replay-mode application")

    def test_a_deadline(self):
        self.mend(*NCU, GPU_PROGRAM, "before", "timedx40", "after")
        self.breaks("deadline", "timed")
        self.assertEqual((self.remedy["command"][:2], len(self.kernels)), (["metric-bisect", "collect"], 42))

    def test_a_deadline_where_the_report_is_wanted(self):
        self.mend(*NCU, "-o", "out", GPU_PROGRAM, "before", "timedx40", "after", status=1)
        self.assertEqual([remedy["missing"].get("launches") for remedy in self.report["remedies"]], [None, 38, 40])

    def test_too_little_memory(self):
        self.mend(*NCU, GPU_PROGRAM, "before", "huge")
        self.assertEqual(self.finding["kernels"], ["huge"])
        self.assertEqual((self.report["verdict"], self.finding["breakage"]), ("out-of-memory", "out-of-memory"))
        self.assertIn("--replay-mode application", self.command)

    def test_a_hang(self):
        self.mend(*NCU, GPU_PROGRAM, "before", "stuck", options=["--timeout", "3"])
        self.breaks("other", "stuck")
        self.assertEqual((self.remedy["command"][:2], self.kernels), (["metric-bisect", "collect"], ["before", "stuck"]))

    def test_kernels_in_a_graph_that_ncu_passes_over(self):
        self.mend(*NCU, GPU_PROGRAM, "before", "branches:left,right", "graph")
        self.assertEqual((self.report["verdict"], sorted(self.finding["kernels"])), ("replay", ["left", "right"]))
        self.assertEqual((self.remedy["command"][:2], self.kernels), (["metric-bisect", "collect"], ["before", "left", "right"]))

    def test_a_graph_whose_metrics_only_ncu_has(self):
        self.mend("ncu", "--section", "Occupancy", GPU_PROGRAM, "before", "branches:left,right", "graph", status=1)
        self.assertIn("graph", self.kernels)
        self.assertIn("--graph-profiling graph", self.command)

    def test_a_metric_that_ncu_cannot_collect_for_a_whole_graph(self):
        self.mend(*NCU[:-1], f"{NCU[-1]},{SASS}.sum", GPU_PROGRAM, "before", "branches:left,right", "graph")
        self.assertEqual((self.remedy["command"][:2], len(self.kernels)), (["metric-bisect", "collect"], 3))
        self.assertEqual(self.remedy["missing"]["metrics"], [])

    def test_faults_of_three_kinds_at_once(self):
        self.mend(*NCU[:-1], NCU[-1] + ",nvlrx__bytes.sum,sm__nonsense.sum", "--profile-from-start", "off",
                  GPU_PROGRAM, "once", "exchangex2", "after", status=1)
        self.assertEqual([(row["kernel"], bool(row[INSTRUCTIONS])) for row in self.rows],
                         [("once", True), ("exchange", False), ("exchange", False), ("after", True)])
        self.assertEqual(self.remedy["missing"],
                         {"metrics": ["nvlrx__bytes.sum", "sm__nonsense.sum"], "kernels": ["exchange"], "launches": 2})

    def test_a_redacted_report_names_no_kernel_or_option(self):
        report = self.json_of("diagnose", *self.cupti, "--redact", "--", *NCU, "-k", "regex:secert|once",
                              "--profile-from-start", "off", GPU_PROGRAM, "secret", "once_secret")
        self.assertNotRegex(json.dumps(report), "secret|secert")
        self.run_tool("diagnose", *self.cupti, "--out", "r.json", "--", *NCU, "-k", "secert", GPU_PROGRAM, "secret")
        self.assertNotRegex(self.run_tool("report", "r.json", "--redact", "--json"), "secret|secert")


class OwnCollector(Mending):
    def test_a_graph(self):
        self.mend(GPU_PROGRAM, "chain:in_graph,after", "graph", options=["--metrics", TEN])
        self.assertEqual((self.report["verdict"], self.kernels), ("ok", ["in_graph", "after"]))

    def test_a_kernel_that_cannot_be_replayed(self):
        self.mend(GPU_PROGRAM, "before", "once", options=["--metrics", TEN])
        self.assertEqual((self.finding["kernels"], self.kernels), (["once"], ["before", "once"]))
        self.assertIn("--replay application", self.command)

    def test_a_misspelt_metric(self):
        self.mend(GPU_PROGRAM, "scale=7", options=["--metrics", "smsp__inst_excuted.sum"], status=1)
        self.assertEqual(self.rows[0][INSTRUCTIONS], "7")

    def test_a_program_that_reads_its_input(self):
        self.write("needy", f'#!/bin/sh\nread -r step && exec {GPU_PROGRAM} "$step"\n', executable=True)
        report = self.json_of("diagnose", *self.cupti, "--metrics", INSTRUCTIONS, "--", "./needy")
        self.assertEqual((report["verdict"], report["findings"][0]["rule"]), ("setup", "reads-input"))
        self.assertIn("--stdin", report["findings"][0]["fixes"][0])
        self.mend("./needy", options=["--metrics", INSTRUCTIONS], stdin="scale\n")
        self.assertEqual((self.report["verdict"], self.kernels), ("ok", ["scale"]))

    def test_a_server_is_not_failing_by_itself(self):
        self.mend(GPU_PROGRAM, "warmx3", "sync", "wait:never", options=["--metrics", INSTRUCTIONS, "--timeout", "4"], status=1)
        self.assertEqual((self.report["verdict"], self.kernels), ("ok", ["warm"] * 3))
        self.assertIn("--launch-count 3 --kill", self.command)


class Nsys(Mending):
    def test_a_capture_range_that_never_starts(self):
        self.plant()
        self.mend("nsys", "profile", "-c", "nvtx", "-p", "train_step", GPU_PROGRAM, "push:train_step", "step", "pop")
        self.blames("no-kernels", "-c nvtx")
        self.assertIn("NSYS_NVTX_PROFILER_REGISTER_ONLY=0", self.command)

    def shell(self, command):
        return super().shell(command + " || [ $? = 143 ]")

    def test_a_correction_that_uncovers_another_fault_is_not_undone(self):
        self.plant(importer="Status: TargetProfilingFailed")
        report = self.json_of("diagnose", *self.cupti, "--", "nsys", "profile", "-c", "nvtx", "-p", "a",
                              GPU_PROGRAM, "push:a", "b")
        self.assertEqual([finding["category"] for finding in report["findings"]], ["no-kernels", "internal"])

    def test_kinds_of_trace_are_bisected(self):
        self.plant(fail_together=[["osrt"]])
        self.mend("nsys", "profile", "-t", "cuda,osrt,mpi,bogus", GPU_PROGRAM, "step")
        self.assertIn("-t cuda,mpi", self.command)


class Wrappers(Mending):
    def test_a_sites_script_is_in_front_of_every_probe(self):
        self.write("site", f'#!/bin/sh\nexport SITE=1 PATH={FIXTURES}/stand-ins:$PATH\nexec "$@"\n', executable=True)
        self.write("app", '#!/bin/sh\n[ "$SITE" ]\n', executable=True)
        self.environment["PATH"] = os.environ["PATH"]
        self.mend("timeout", "60", "./site", *NCU, "-k", "shfit", "./app", status=1)
        self.assertEqual((self.report["target"]["wrapper"], self.kernels), (["timeout", "60", "./site"], ["shift"]))

    def test_a_profiler_inside_a_script_is_diagnosed(self):
        self.write("hidden", "#!/bin/sh\nexec ncu --metrics nvlrx__bytes.sum true\n", executable=True)
        self.assertEqual(self.json_of("diagnose", *self.cupti, "--", "./hidden")["verdict"], "bad-metric")

    @unittest.skipUnless(shutil.which("mpirun"), "no mpirun")
    def test_each_rank_of_mpirun_has_its_own_rows(self):
        self.environment.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
                                OMPI_MCA_rmaps_base_oversubscribe="1")
        self.mend("mpirun", "-n", "2", *NCU, "-k", "bfore", GPU_PROGRAM, "before", "after", status=1)
        self.assertEqual([(row["rank"], row["kernel"]) for row in rows_of(self.read("data.csv"))],
                         [("0", "before"), ("1", "before")])

    @needs_slurm
    def test_srun(self):
        command = [BUILD / "metric-bisect", "diagnose", "--json", *self.cupti, "--collect", "data.csv", "--",
                   "srun", "--overcommit", "-n2", *NCU, "-s", "7", GPU_PROGRAM, "before"]
        result = subprocess.run([ROOT / "tests/support/with-slurm", *command], cwd=self.folder, env=self.environment,
                                text=True, capture_output=True)
        self.assertEqual(validated(result.stdout)["findings"][0]["options"], ["-s 7"], result.stderr)
        self.assertEqual(sorted(row["rank"] for row in rows_of(self.read("data.csv"))), ["0", "1"])
