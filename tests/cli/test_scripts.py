"""A script runs once, as it would alone, and its failed profiler calls are diagnosed afterwards."""
import signal

from harness import FIXTURES, INSTRUCTIONS, rows_of, validated
from test_surroundings import APP, Surroundings

NCU = "ncu --metrics dram__bytes.sum"


class Scripts(Surroundings):
    def script(self, text, *options, shell="bash", **more):
        self.write("job.sh", text)
        self.diagnose(f"{shell} job.sh", *self.cupti, *options, **more)
        self.notes = "\n".join(self.report.get("notes", []))
        return [call["state"] for call in self.report.get("calls", [])]

    def test_a_misspelt_kernel_ends_with_the_users_report(self):
        self.diagnose("bash -c 'ncu -k scal -o out ./app scale'", *self.cupti)
        self.assertEqual((self.finding["options"], self.runs, self.report["files"]), (["-k scal"], 4, ["out.ncu-rep"]))
        self.assertRegex(self.remedy["changes"][-1], "In the script, change `-k scal` to `-k (regex:scal|scale)`")
        self.assertTrue(all("--clock-control" in line for line in self.read("stand-in-calls").splitlines() if "app" in line))

    def test_each_call_has_its_folder_variables_answer_and_rows(self):
        self.write("work/needs", f'#!/bin/sh\n[ "$SIZE" = 4 ] && exec {APP} scale shift scale\n', executable=True)
        self.environment["TMPDIR"] = "tmp"
        states = self.script(f"""export SIZE=4 PATH={FIXTURES}/stand-ins:$PATH
            cd work
            ncu --version >version
            {NCU} -k shift -o first ./needs
            {NCU}, lts__bytes.sum -k scale -o out ./needs
            {NCU} -k shfit ./needs""", "--collect", "data.csv", status=None)
        self.assertEqual(states, ["worked", "diagnosed", "diagnosed"])
        self.assertEqual(self.report["files"], [str(self.folder / "work/out.ncu-rep"), "data.csv"])
        self.assertEqual(self.report["calls"][2]["report"]["findings"][0]["options"], ["-k shfit"])
        rows = rows_of(self.read("data.csv"))
        self.assertEqual([(row["call"], row["kernel"][:5], bool(row["lts__bytes.sum"])) for row in rows],
                         [("1", "shift", False), ("2", "scale", True), ("2", "scale", True), ("3", "shift", False)])
        self.assertIn("Version", self.read("work/version"))

    def test_a_call_that_ends_well_without_a_metric_has_failed(self):
        states = self.script("nvprof --metrics ipc,bogus ./app a; ncu --metrics dram__bytez.sum -o out ./app a")
        self.assertEqual((states, self.report["verdict"]), (["diagnosed"] * 2, "bad-metric"))

    def test_a_file_that_the_script_has_changed_since_is_kept(self):
        self.script(f"{NCU} -k shfit -f -o out ./app shift; echo later >out.ncu-rep")
        self.assertEqual((self.read("out.ncu-rep"), self.report["files"]), ("later\n", ["out-2.ncu-rep"]))

    def test_a_call_whose_files_are_gone_is_shown_and_not_blamed(self):
        self.assertEqual(self.script(f"cp app copy; {NCU} -k shfit ./copy a; rm copy", status=3), ["not-repeated"])
        self.assertIn(f"metric-bisect diagnose -- {NCU} -k shfit ./copy a", self.notes)
        self.assertEqual(self.report["findings"], [])

    def test_what_is_out_of_reach_is_never_ok(self):
        for line, reason in ((f"{FIXTURES}/stand-ins/{NCU} ./app a >/dev/null", "by its path"),
                             (f"RANK=0 WORLD_SIZE=2 {NCU} -k b ./app a", "each rank"),
                             (f"timeout 0.5 {NCU} sleep 5; echo $? >status", "ended from outside")):
            with self.subTest(line):
                self.assertEqual(self.script(line, status=3), ["not-reached"])
                self.assertIn(reason, self.notes)
        self.assertEqual(self.read("status"), "124\n")

    def test_a_profiler_that_is_not_installed_stays_so(self):
        self.environment["PATH"] = "/usr/bin:/bin"
        self.script("command -v nvprof >found; nvprof ./app a")
        self.assertEqual((self.finding["rule"], self.read("found")), ("no-profiler", ""))

    def test_a_container_gets_the_command_to_run_inside(self):
        self.write("bin/docker", "#!/bin/sh\ntouch ran\necho '==ERROR== ERR_NVGPUCTRPERM'\nexit 1\n", executable=True)
        self.environment["PATH"] += f":{self.folder}/bin"
        docker = "docker run --rm --gpus all -v /a:/b image"
        for inner in (f"{NCU} ./app", "timeout 9 ncu ./app", "bash job.sh"):
            self.refused("diagnose", "--", *docker.split(), *inner.split(), saying=f"{docker} metric-bisect diagnose -- {inner}")
        self.assertFalse((self.folder / "ran").exists())
        self.assertEqual(self.script(f"{docker} {NCU} ./app", status=3), ["not-reached"])
        self.assertIn(f"{docker} metric-bisect diagnose -- {NCU} ./app", self.notes)

    def test_bash_shows_no_sign_of_the_shim(self):
        text = """exec >log 2>&1; set -eux
            inner() { :; }; outer() { trap 'echo returned' RETURN; inner; echo body; }; outer
            { PATH=/opt:$PATH; } 2>/dev/null; : last; echo $_; (exit 3) || echo ${PIPESTATUS[@]}"""
        self.write("job.sh", text)
        self.shell("bash job.sh; mv log alone")
        self.script(text + f"\n{{ {NCU} ./app a; }} >/dev/null 2>&1")
        self.assertEqual(self.read("log"), self.read("alone"))

    def test_a_script_that_fails_after_its_calls_is_not_ok(self):
        self.script(f"set -e; {NCU} ./app a; false; {NCU} -k b ./app a")
        self.assertEqual(self.report["verdict"], "application")
        self.assertIn("The script failed (exit status 1). If that cut it short", self.notes)

    def test_a_failed_call_is_not_blamed_for_the_end_of_the_script(self):
        self.script(f"{NCU} --metrcs x ./app a; {NCU} ./app a; exit 4", status=None)
        self.assertIn("The script failed (exit status 4).", self.notes)
        self.assertNotIn("==ERROR==", self.notes)

    def test_a_program_that_fails_in_another_way_afterwards_is_not_blamed(self):
        self.write("fails", '#!/bin/sh\n[ -e data ] && echo "error: bad row in $$" || echo "error: no data"\nexit 3\n',
                   executable=True)
        self.assertEqual(self.script(f"touch data; {NCU} ./fails"), ["diagnosed"])
        self.assertEqual(self.report["verdict"], "application")
        self.assertEqual(self.script(f"{NCU} ./fails; rm data", status=3), ["not-repeated"])

    def test_a_profiler_that_only_a_later_run_starts_is_never_ok(self):
        for options in ((), ("--profiler", "ncu")):
            (self.folder / "ran").unlink(missing_ok=True)
            states = self.script(f"[ -e ran ] || {{ touch ran; exit 1; }}; {NCU} -k b ./app a >/dev/null",
                                 "--metrics", "dram__bytes.sum", *options, status=3)
            self.assertEqual((states, self.report["findings"]), (["not-reached"], []))
            self.assertRegex(self.notes, f"metric-bisect diagnose -- \\S*{NCU} -k b ./app a")

    def test_a_secret_of_a_wrapper_or_of_a_script_with_no_call_is_masked(self):
        self.write("fails", '#!/bin/sh\necho "error: login failed with $MY_TOKEN" >&2; exit 3\n', executable=True)
        self.write("stored", "madeUp81Kd93")
        for value, command in (("madeUp81Kd93", "./wrap ./fails"), ("$(cat stored)", f"./wrap {NCU} ./fails")):
            self.write("wrap", f'#!/bin/sh\nexport MY_TOKEN={value}\nexec "$@"\n', executable=True)
            self.diagnose(command, *self.cupti, "--metrics", "dram__bytes.sum")
            self.assertIn("login failed with MASKED", str(self.report))
            self.assertNotIn("madeUp81Kd93", str(self.report))
        self.run_tool("diagnose", *self.cupti, "--out", "page.html", "--", "./wrap", *NCU.split(), "./fails")
        self.assertIn("login failed with MASKED", self.read("page.html"))
        self.assertNotIn("madeUp81Kd93", self.read("page.html"))

    def test_a_password_that_is_a_plain_word_stays_in_our_own_sentences(self):
        self.environment["DB_PASSWORD"] = "kernel"
        self.diagnose(f"{NCU} -k shfit ./app shift kernel", *self.cupti)
        self.assertIn("No kernel matches shfit. The program launches MASKED, shift.", self.finding["cause"])
        self.assertEqual(self.report["invocation"][-1], "MASKED")

    def test_an_interrupted_script_resumes_from_one_journal(self):
        self.write("slow", "#!/bin/sh\necho >>ran\n[ $(wc -l <ran) != 2 ] || { touch waiting; sleep 60; }\n", executable=True)
        self.write("job.sh", f"{NCU} -k scal ./app scale\n{NCU} -k shfit ./slow\n")
        process = self.start("diagnose", "--json", *self.cupti, "--", "bash", "job.sh")
        self.wait_until((self.folder / "waiting").exists)
        process.send_signal(signal.SIGTERM)
        output, errors = process.communicate()
        self.assertEqual((process.returncode, validated(output)["findings"][0]["options"]), (3, ["-k scal"]))
        self.assertIn("--journal metric-bisect-run.journal", errors)
        self.diagnose("bash job.sh", *self.cupti, "--journal", "metric-bisect-run.journal")
        self.assertEqual([call["state"] for call in self.report["calls"]], ["diagnosed"] * 2)
        self.assertGreater(self.report["probes"]["resumed"], 0)

    def test_a_script_that_calls_no_profiler_is_a_program(self):
        self.assertEqual(self.script("if false; then ncu ./app; fi; ./app a", "--metrics", INSTRUCTIONS), [])
        self.assertEqual((self.report["verdict"], self.report["target"]["profiler"]), ("ok", "cupti"))
        self.assertIn("called no profiler", self.notes)

    def test_a_detached_worker_is_waited_for(self):
        self.write("job.sh", "./app first\nsetsid sh -c 'sleep 0.5; ./app second' &\n")
        table = self.run_tool("collect", *self.cupti, "--", "sh", "job.sh")
        self.assertEqual([row["kernel"] for row in rows_of(table)], ["first", "second"])
        self.script(f"{NCU} ./app a; setsid sh -c 'sleep 1.5; touch late' & exit 1")
        self.assertTrue((self.folder / "late").exists())

    def test_a_worker_that_has_to_be_ended_is_told_of(self):
        self.run_tool("collect", *self.cupti, "--timeout", 3, "--", "sh", "-c", "./app a; setsid sleep 60 &", status=1)
        self.assertIn("they were ended", self.errors)

    def test_a_program_that_waits_alone_too_is_no_hang_of_the_profiler(self):
        text = self.run_tool("diagnose", *self.cupti, "--timeout", 1, "--", *NCU.split(), "sleep", "60")
        self.assertIn("your program had not ended, with no profiler either", " ".join(text.split()))

    def test_a_framework_is_not_tried_outside_its_launch_script(self):
        self.refused("diagnose", "--profiler", "torch", "--", "bash", "run.sh", saying="does not name its Python")
