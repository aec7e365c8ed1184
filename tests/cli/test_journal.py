import os
import shlex
import shutil
import signal

from harness import BUILD, FIXTURES, LETTERS, PAIR, Case, is_running, needs_core, rows_of, validated

# Waits at the probe whose number is in the file `stop`.
PAUSING = 'if [ "$(wc -l <calls)" = "$(cat stop)" ]; then cat {metrics_file}; echo $$ >waiting; sleep 600; fi; ' + PAIR
COMMAND = ("diagnose", "--metrics", LETTERS, "--run", PAUSING, "--out", "report.json")


def answer(report):
    return report["verdict"], report["findings"], report["plan"], report["probes"]["run"]


class Resuming(Case):
    def setUp(self):
        super().setUp()
        self.write("calls", "")
        self.write("stop", "never")
        self.run_tool(*COMMAND)
        self.whole, self.all_calls = answer(validated(self.read("report.json"))), self.read("calls")

    def interrupt(self, probe, how, *more):
        for name, content in (("calls", ""), ("waiting", ""), ("stop", str(probe))):
            self.write(name, content)
        process = self.start(*COMMAND, *more, start_new_session=True)
        self.wait_until(lambda: self.read("waiting"))
        os.killpg(process.pid, how)
        errors = process.communicate()[1]
        self.assertEqual(process.returncode, -how if how == signal.SIGKILL else 3)
        self.wait_until(lambda: not is_running(self.read("waiting").strip()) and not os.listdir(self.temporary))
        self.write("stop", "never")
        return errors

    def assert_same_answer_with_no_probe_repeated(self):
        self.assertEqual(answer(validated(self.read("report.json"))), self.whole)
        self.assertEqual(self.read("calls"), self.all_calls)

    def test_after_a_signal_at_any_probe(self):
        for probe in range(self.whole[3]):
            with self.subTest(probe):
                journal = ("--journal", f"journal{probe}")
                self.interrupt(probe, (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)[probe % 3], *journal)
                self.run_tool(*COMMAND, *journal)
                self.assert_same_answer_with_no_probe_repeated()

    def test_with_no_journal_it_says_how_to_resume(self):
        errors = self.interrupt(5, signal.SIGINT)
        self.assertEqual(validated(self.read("report.partial.json"))["verdict"], "inconclusive")
        self.run_tool(*shlex.split(errors.splitlines()[-1])[1:])
        self.assert_same_answer_with_no_probe_repeated()

    def test_a_journal_that_an_editor_saved(self):
        self.interrupt(5, signal.SIGINT, "--journal", "journal")
        lines = self.read("journal").replace("\n", "\r\n")
        self.write("journal", lines.encode("utf-16"))
        self.refused(*COMMAND, "--journal", "journal", saying="just as metric-bisect wrote it")
        self.write("journal", lines.encode("utf-8-sig"))
        self.run_tool(*COMMAND, "--journal", "journal")
        self.assert_same_answer_with_no_probe_repeated()


class Identity(Case):
    def test_another_target_or_program_is_refused_by_name(self):
        self.run_tool("check", "--metrics", "a", "--run", "true", "--journal", "run")
        self.refused("check", "--metrics", "a", "--run", "false", "--journal", "run", saying="another target")
        self.use_stand_ins()
        command = ("check", "--metrics", "ipc", "--profiler", "nvprof", "--journal", "app", "--", "./app.sh")
        self.write("app.sh", "#!/bin/sh\n", executable=True)
        self.run_tool(*command)
        self.write("app.sh", "#!/bin/sh\necho rebuilt\n", executable=True)
        self.refused(*command, saying="another program")

    def test_a_mended_machine_is_probed_again(self):
        command = ("--metrics", LETTERS, "--journal", "journal", "--run",
                   "touch calls; if [ $(wc -l <calls) -gt 3 -a ! -e free ]; then echo CUPTI error 26; exit 1; fi; " + PAIR)
        self.assertEqual(self.json_of("diagnose", *command)["verdict"], "busy")
        self.write("free", "")
        self.assertEqual(self.json_of("diagnose", *command)["findings"][0]["minimal_set"], ["b", "e"])


class StoredFormats(Case):
    """Every later release must open these. They are never regenerated."""
    FOLDER = FIXTURES / "format-1"

    def assert_has_all_of(self, opened, stored, place=""):
        """A later release may add fields."""
        if isinstance(stored, dict):
            for key, value in stored.items():
                self.assert_has_all_of(opened.get(key), value, f"{place}/{key}")
        elif isinstance(stored, list) and len(stored) == len(opened or []):
            for index, value in enumerate(stored):
                self.assert_has_all_of(opened[index], value, f"{place}/{index}")
        else:
            self.assertEqual(opened, stored, place)

    def test_the_reports_open_whole(self):
        for name in ("report.json", "chip-report.json", "2.0/report.json", "3.0/report.json"):
            self.assert_has_all_of(self.json_of("report", self.FOLDER / name), validated((self.FOLDER / name).read_text()), name)
        self.assertIn("-k shift", self.run_tool("report", self.FOLDER / "2.0/report.json"))

    def test_the_tables_open_whole(self):
        for path in self.FOLDER.glob("*/table.json"):
            self.assert_has_all_of(self.json_of("merge", path)["launches"], validated(path.read_text())["launches"])
        for path in self.FOLDER.glob("*/*.csv"):
            stored = rows_of(path.read_text())
            kept = [key for key in stored[0] if not key.startswith("run:")]
            self.assertEqual(*([[row[key] for key in kept] for row in rows]
                               for rows in (rows_of(self.run_tool("merge", path)), stored)), path)

    @needs_core
    def test_the_journal_of_a_split_command_resumes(self):
        shutil.copy(self.FOLDER / "3.0/run.journal", self.folder)
        self.write("app", '#!/bin/sh\nexec gpu-program "$@"\n', executable=True)
        cupti = self.use_faulty_gpu(chips="GH100")
        self.use_stand_ins(fail_together=[["dram__bytes.sum", "lts__bytes.sum"]])
        self.environment["PATH"] += f":{BUILD}"
        stored = validated((self.FOLDER / "3.0/report.json").read_text())
        report = self.json_of("diagnose", *cupti, "--journal", "run.journal", "--", *stored["target"]["typed_command"])
        self.assertEqual(report["remedies"][0]["runs"], stored["remedies"][0]["runs"])
        self.assertGreater(report["probes"]["resumed"], 2)
        self.assertIn("metric-bisect collect", self.run_tool("report", self.FOLDER / "3.0/report.json"))

    def test_the_journal_of_a_mended_command_opens(self):
        shutil.copy(self.FOLDER / "2.0/run.journal", self.folder)
        self.write("app", "#!/bin/sh\nexit 0\n", executable=True)
        self.use_stand_ins(fail_together=[["dram__bytes.sum", "lts__bytes.sum"]])
        report = self.json_of("diagnose", "--journal", "run.journal", "--", "ncu", "--metrics",
                              "dram__bytes.sum,lts__bytes.sum,nvlrx__bytes.sum", "-k", "shfit", "-o", "prof", "./app")
        stored = validated((self.FOLDER / "2.0/report.json").read_text())
        self.assertEqual(*({each["category"] for each in document["findings"]} for document in (report, stored)))
        self.assertTrue(self.read("run.journal").startswith((self.FOLDER / "2.0/run.journal").read_text()))

    def test_the_journal_resumes(self):
        shutil.copy(self.FOLDER / "run.journal", self.folder)
        report = self.json_of("check", "--metrics", LETTERS, "--run", PAIR, "--journal", "run.journal", status=1)
        self.assertEqual(report["probes"]["resumed"], 1)
        report = self.json_of("diagnose", "--metrics", LETTERS, "--run", PAIR, "--journal", "run.journal")
        self.assertEqual(report["findings"][0]["minimal_set"], ["b", "e"])
        self.assertGreater(report["probes"]["resumed"], 5)

    def test_the_rules_load(self):
        self.run_tool("rules", "check", self.FOLDER / "rules.toml")
        logs = self.json_of("explain", "--rules", self.FOLDER / "rules.toml", "-", stdin="sitemon: status 7")["logs"]
        self.assertEqual(logs[0]["verdict"], "busy")
