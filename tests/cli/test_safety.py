"""Other people's input runs nothing, stale results are not reused, and a run that is stopped loses nothing."""
import itertools
import json
import os
import shlex
import shutil
import signal
import unittest

from harness import BUILD, FIXTURES, Case, validated

NAMES = "a,b,c,d"
PAIR = "case {metrics} in *b*d*) exit 1;; esac"
NCU = FIXTURES / "stand-ins" / "ncu"
FAILING_FILES = BUILD / "libfailing-files.so"


class OtherPeoplesInput(Case):
    def test_a_name_is_text_wherever_the_placeholder_stands(self):
        self.write("list", "$(touch${IFS}ran)\n`touch${IFS}ran`\n';touch${IFS}ran;'\n")
        for run in (": {metrics}", ': "$(echo {metrics})"', ": '{metrics}'", "cat <<END\n{metrics}\nEND", ': "`echo {metrics}`"'):
            self.json_of("check", "--metrics", "@list", "--run", run)
            self.assertFalse((self.folder / "ran").exists(), run)

    def test_sudo_is_refused_behind_a_wrapper(self):
        for words in (("--run", "env A=1 sudo true {metrics}"), ("--run", "true; /usr/bin/sudo true {metrics}"),
                      ("--run", ": {metrics}", "--launcher", "nice sudo"), ("--", "env", "sudo", "true")):
            self.refused("diagnose", "--metrics", "a", *words, saying="sudo")

    def test_a_reports_values_are_checked(self):
        report = self.json_of("diagnose", "--metrics", NAMES, "--run", PAIR)
        for change in ({"verdict": "fine"}, {"command": "rm"}, {"target": {"profiler": "sh"}}, {"keep_together": [[]]}):
            self.write("other.json", json.dumps({**report, **change}))
            self.refused("report", "other.json", saying="is damaged")
        report["plan"]["groups"][0]["metrics"] = ["--output=x"]
        self.write("other.json", json.dumps(report))
        self.refused("collect", "other.json", "--run", ": {metrics}", saying="looks like an option")

    def test_redact_leaves_no_path_and_keeps_the_answer(self):
        self.write("SECRET/keep", "")
        run = 'case {metrics} in */*) echo "cuptiX failed: CUPTI_ERROR_UNKNOWN (SECRET)"; exit 1;; esac'
        text = self.run_tool("diagnose", "--redact", "--metrics", "a,/SECRET/list", "--run", run, "--out", "SECRET/r.json")
        self.assertNotIn("SECRET", text + self.read("SECRET/r.json"))
        self.assertIn("1 of these 2 metrics cannot be collected", text)
        text = self.run_tool("diagnose", "--redact", "--metrics", NAMES, "--run", "false {metrics}", status=3)
        self.assertIn("4 metrics tried alone", text)

    def test_an_empty_list_is_a_clear_error(self):
        self.refused("diagnose", "--", NCU, "--metrics", "", "true", saying="is empty")


class StaleResults(Case):
    def test_a_changed_script_or_wrapped_program_is_other_work(self):
        wrapped = ("--profiler", "ncu", "--profiler-path", NCU, "--metrics", "sm__bytes.sum", "--", "env", "./app")
        for number, target in enumerate((("--metrics", NAMES, "--run", "sh app {metrics}"), wrapped)):
            command = ("diagnose", "--journal", f"journal{number}", *target)
            self.write("app", "#!/bin/sh\n", executable=True)
            self.json_of(*command)
            self.assertGreater(self.json_of(*command)["probes"]["resumed"], 0)
            self.write("app", "#!/bin/sh\n# rebuilt\n", executable=True)
            self.refused(*command, saying="app has changed")

    def test_a_timeout_is_tried_again_under_a_longer_limit(self):
        command = ("diagnose", "--metrics", "a,b", "--journal", "journal", "--run",
                   "case {metrics} in *b*) [ -e quick ] || sleep 600;; esac")
        self.assertEqual(self.json_of(*command, "--timeout", 2)["verdict"], "bad-metric")
        self.write("quick", "")
        self.assertEqual(self.json_of(*command, "--timeout", 2)["verdict"], "bad-metric")
        self.assertEqual(self.json_of(*command, "--timeout", 60)["verdict"], "ok")


class StoppedRuns(Case):
    def resume(self):
        words = shlex.split(self.errors.split("run:\n")[1].splitlines()[0])
        return validated(self.run_tool(*words[1:]))

    def test_a_budget_at_any_probe_can_be_resumed(self):
        needed = self.json_of("diagnose", "--metrics", NAMES, "--run", PAIR)["probes"]["run"]
        for budget in range(1, needed):
            self.json_of("diagnose", "--metrics", NAMES, "--run", PAIR, "--max-probes", budget, status=3)
            report = self.resume()
            self.assertEqual((report["probes"]["resumed"], report["findings"][0]["minimal_set"]), (budget, ["b", "d"]))

    def test_a_vanished_temporary_folder_blames_no_metric(self):
        run = f'echo >>calls; [ $(wc -l <calls) != 4 ] || rm -r "{self.temporary}"; cat {{metrics_file}} || exit 1; {PAIR}'
        report = self.json_of("diagnose", "--metrics", NAMES, "--run", run, status=3)
        self.assertEqual(report["findings"], [])
        self.temporary.mkdir()
        self.assertEqual(self.resume()["findings"][0]["minimal_set"], ["b", "d"])

    @unittest.skipUnless(FAILING_FILES.exists(), "a sanitizer's library has to be loaded first")
    def test_any_one_file_operation_may_fail(self):
        command = ("diagnose", "--json", "--metrics", NAMES, "--run", ": {metrics_file}; " + PAIR, "--journal", "journal")
        healthy = dict(self.environment)
        mark = self.folder / "failed"
        for number in itertools.count(1):
            self.environment = dict(healthy, LD_PRELOAD=str(FAILING_FILES), FAIL_FILE_OPERATION=str(number), FAIL_ONCE="1",
                                    FAILURE_MARK=str(mark))
            process = self.start(*command)
            output, errors = process.communicate()
            if not mark.exists():
                break
            self.assertIn(process.returncode, (0, 2, 3), errors)
            stored = max(len(self.read("journal").splitlines()) - 1, 0)
            if stored > 0:
                self.assertGreaterEqual(validated(output)["probes"]["run"], stored)
            self.environment = healthy
            report = validated(self.run_tool(*command))
            self.assertEqual((report["probes"]["resumed"], report["findings"][0]["minimal_set"]), (stored, ["b", "d"]))
            shutil.rmtree(mark)
            (self.folder / "journal").unlink()
        self.assertGreater(number, 10)

    def test_suspending_the_tool_is_no_hang(self):
        run = ": {metrics}; touch started; until [ -e go ]; do sleep .05; done"
        process = self.start("check", "--json", "--metrics", "a", "--timeout", 3, "--run", run)
        self.wait_until((self.folder / "started").exists)
        os.kill(process.pid, signal.SIGSTOP)
        self.shell("sleep 4")
        os.kill(process.pid, signal.SIGCONT)
        self.write("go", "")
        self.assertEqual(validated(process.communicate()[0])["verdict"], "ok")

    def test_a_killed_guard_leaks_no_child(self):
        run = ": {metrics}; echo $PPID $$ >ids.new; mv ids.new ids; exec sleep 600"
        process = self.start("check", "--metrics", "a", "--run", run)
        self.wait_until((self.folder / "ids").exists)
        guard, child = map(int, self.read("ids").split())
        os.kill(guard, signal.SIGKILL)
        process.communicate()
        self.wait_until(lambda: not os.path.exists(f"/proc/{child}"))


class Output(Case):
    def test_out_may_be_standard_output(self):
        for name in ("-", "/dev/stdout"):
            report = validated(self.run_tool("diagnose", "--metrics", NAMES, "--run", PAIR, "--out", name))
            self.assertEqual(report["verdict"], "metric-conflict")
        self.assertEqual([path.name for path in self.folder.iterdir()], ["tmp"])

    def test_verbose_tags_each_probe(self):
        report = self.json_of("diagnose", "--verbose", "--metrics", NAMES, "--run", PAIR)
        self.assertEqual(len(self.errors.splitlines()), report["probes"]["run"])
        for tag in ("[control]", "[whole list]", "[narrowing]", "[confirmation]"):
            self.assertIn(tag, self.errors)

    def test_a_script_does_not_take_no_groups_for_an_answer(self):
        run = "echo '==ERROR== Failed to find metric' {metrics}; exit 1"
        self.assertEqual(self.run_tool("group", "--metrics", "a,b", "--run", run, "--format", "list", status=3), "")
