"""--run, hostile children, and where the output goes."""
import os
import resource

from harness import LETTERS, PAIR, Case, excluded, group_sizes, is_running, validated


class Contract(Case):
    def test_a_pair_is_found_and_every_probe_is_counted(self):
        for jobs in (1, 4):
            self.write("calls", "")
            report = self.json_of("diagnose", "--metrics", LETTERS, "--run", PAIR, "--jobs", jobs)
            self.assertEqual(report["findings"][0]["minimal_set"], ["b", "e"])
            self.assertEqual(group_sizes(report), [7, 1])
            self.assertEqual(report["probes"]["run"], len(self.read("calls").split()))

    def test_exit_statuses(self):
        for command, verdict, status in (("exit 0", "ok", 0), ("exit 125", "inconclusive", 3), ("exit 126", "setup", 0),
                                         ("no-such-program", "setup", 0), ("exit 1", "inconclusive", 3),
                                         ("echo CUPTI_ERROR_INSUFFICIENT_PRIVILEGES; exit 1", "permission", 0)):
            with self.subTest(command):
                report = self.json_of("diagnose", "--metrics", LETTERS, "--run", command, status=status)
                self.assertEqual(report["verdict"], verdict)
                self.assertLess(report["probes"]["run"], 20)

    def test_signatures_ignore_process_ids_and_keep_statuses_apart(self):
        command = 'echo "error: in $$"; case {metrics} in *b*|*c*) exit 3;; *e*) exit 4;; *g*) kill -SEGV $$;; esac'
        findings = self.json_of("diagnose", "--metrics", LETTERS, "--run", command)["findings"]
        self.assertEqual({each["code"]: each["metrics"] for each in findings}, {"3": ["b", "c"], "4": ["e"], "11": ["g"]})

    def test_names_stay_text(self):
        names = ["$(touch pwned)", "`>pwned`", "a;>pwned", "it's", 'a"b"c', "{metrics_file}", "*"]
        self.write("list", "\n".join(names))
        for placeholder in ("{metrics}", "'{metrics}'", '"{metrics}"'):
            self.run_tool("check", "--metrics", "@list", "--run", f"printf %s {placeholder} >got; cp {{metrics_file}} file")
            self.assertEqual(self.read("got"), ",".join(sorted(names)))
            self.assertEqual(self.read("file").splitlines(), sorted(names))
        self.assertFalse((self.folder / "pwned").exists())

    def test_a_list_too_long_for_one_argument(self):
        self.write("list", "\n".join(f"metric_number_{i}" for i in range(10000)))
        self.refused("diagnose", "--metrics", "@list", "--run", "echo {metrics}", saying="{metrics_file}")
        self.run_tool("check", "--metrics", "@list", "--run", "test $(wc -l <{metrics_file}) = 10000")

    def test_an_ok_says_how_many_runs_passed(self):
        self.assertIn("5 of 5 runs passed", self.run_tool("check", "--metrics", "a", "--run", "true", "--repeat", 5))

    def test_max_time_gives_a_partial_answer_and_no_timeout(self):
        command = "case {metrics} in *,*) sleep 600;; esac"
        report = self.json_of("diagnose", "--metrics", LETTERS, "--run", command, "--max-time", 2, status=3)
        self.assertEqual((report["findings"], report["unfinished"]), ([], "--max-time was reached"))

    def test_each_gpu_runs_one_probe_at_a_time(self):
        command = "d=$CUDA_VISIBLE_DEVICES; mkdir on$d || touch shared; echo $d >>used; sleep 0.05; rmdir on$d; " + PAIR
        self.environment["CUDA_VISIBLE_DEVICES"] = "4,5,6,7"
        report = self.json_of("diagnose", "--metrics", LETTERS, "--run", command, "--device", "0,2,3", "--jobs", 8)
        self.assertEqual(report["findings"][0]["minimal_set"], ["b", "e"])
        self.assertEqual(set(self.read("used").split()), {"4", "6", "7"})
        self.assertFalse((self.folder / "shared").exists())

    def test_bad_usage_names_the_next_step(self):
        for arguments, saying in ((["diagnos"], "Did you mean diagnose"), (["diagnose", "--metrix", "a"], "--metrics"),
                                  (["diagnose", "--run", "true"], "--metrics"), (["diagnose", "--jobs", "0"], "--jobs"),
                                  (["diagnose", "--timeout", "nan"], "--timeout"), (["diagnose", "./app"], "Put --"),
                                  (["diagnose", "--chip", "a", "--run", "b"], "do not go together"),
                                  (["check", "--metrics", "@nowhere"], "nowhere"), (["check", "--metrics", " ,"], "no names"),
                                  (["list", "--metrics", "regex:("], "RE2")):
            with self.subTest(arguments):
                self.refused(*arguments, saying=saying)


class HostileChildren(Case):
    def test_each_costs_a_timeout_and_leaves_nothing(self):
        for name, hostile in (("ignores SIGTERM", "trap '' TERM; echo $$ >>ids; while :; do sleep 1; done"),
                              ("forks away", "setsid sh -c 'sleep 600 & echo $! >>ids'; sleep 600"),
                              ("prints for ever", "echo $$ >>ids; exec yes"),
                              ("prints one endless line", "echo $$ >>ids; exec tr '\\0' x </dev/zero")):
            with self.subTest(name):
                report = self.json_of("check", "--metrics", "a", "--run", hostile, "--timeout", 1, status=1)
                self.assertEqual(report["verdict"], "timeout")
                self.assertFalse(any(is_running(each) for each in self.read("ids").split()))

    def test_a_child_gets_no_input_and_its_leftovers_are_ended(self):
        self.run_tool("check", "--metrics", "a", "--run", "sleep 600 & echo $! >id; test -z \"$(cat)\"", stdin="mine")
        self.assertFalse(is_running(self.read("id").strip()))

    def test_a_hang_is_narrowed_like_any_failure(self):
        report = self.json_of("diagnose", "--metrics", "a,b,c", "--timeout", 1, "--run", "! echo {metrics} | grep b || sleep 600")
        self.assertEqual((excluded(report), report["findings"][0]["rule"]), (["b"], "timeout"))


class Output(Case):
    RUN = ("--metrics", LETTERS, "--run", PAIR)

    def test_the_report_gets_a_fresh_name(self):
        self.write("metric-bisect-report.json", "mine")
        self.assertIn("metric-bisect-report-2.json", self.run_tool("diagnose", *self.RUN))
        self.assertEqual(self.read("metric-bisect-report.json"), "mine")
        self.assertEqual(validated(self.read("metric-bisect-report-2.json"))["verdict"], "metric-conflict")

    def test_a_full_disk_keeps_the_old_file_and_shows_the_answer(self):
        self.write("out.json", "good")
        output = self.run_tool("diagnose", *self.RUN, "--out", "out.json", "--overwrite", status=2,
                               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))
        self.assertIn("b + e", output)
        self.assertIn("Free some space", self.errors)
        self.assertEqual((self.read("out.json"), sorted(os.listdir(self.folder))), ("good", ["calls", "out.json", "tmp"]))

    def test_a_closed_pipe_is_an_error(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.refused("diagnose", "--json", *self.RUN, stdout=writer, saying="closed the pipe")

    def test_a_bad_out_is_refused_before_any_probe(self):
        self.write("list", "a")
        self.refused("diagnose", *self.RUN, "--out", "missing/out.json", saying="cannot write")
        self.refused("diagnose", "--metrics", "@list", "--run", PAIR, "--out", "./list", saying="also an input")
        self.assertFalse((self.folder / "calls").exists())

    def test_input_past_a_limit_is_refused(self):
        with open(self.folder / "huge", "wb") as huge:
            huge.truncate(17 << 30)
        for arguments in (["check", "--metrics", "@huge"], ["explain", "huge"], ["merge", "huge"], ["report", "huge"],
                          ["rules", "check", "huge"], ["check", *self.RUN, "--journal", "huge"]):
            self.refused(*arguments, saying="limit")
        self.write("deep.json", "[" * 1000000)
        self.refused("report", "deep.json", saying="nests deeper")

    def test_group_formats(self):
        self.assertEqual(self.run_tool("group", *self.RUN, "--format", "list"), "a,b,c,d,f,g,h\ne\n")
        self.assertIn('ncu --clock-control none --metrics e "$@"', self.run_tool("group", *self.RUN, "--format", "ncu"))
        self.run_tool("group", *self.RUN, "--format", "ncu-args", "--dir", "args")
        self.assertEqual(self.read("args/group2.args").split(), ["--clock-control", "none", "--metrics", "e"])

    def test_the_shell_script_collects_what_merge_joins(self):
        self.use_stand_ins()
        script = self.run_tool("group", "--metrics", "dram__bytes.sum,sm__reads.sum,$(>pwned)", "--format", "shell",
                               "--run", "case {metrics} in *dram*sm*) exit 1;; esac")
        self.write("groups.sh", script)
        self.shell("sh groups.sh true")
        columns = self.json_of("merge", *sorted(self.folder.glob("groups-*/*.csv")))["columns"]
        self.assertEqual([column["name"] for column in columns], ["dram__bytes.sum", "sm__reads.sum"])
        self.assertFalse((self.folder / "pwned").exists())
