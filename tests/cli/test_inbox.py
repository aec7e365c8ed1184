"""explain on what a support engineer is sent: folders, archives, reports and doctor's answers."""
import bz2
import gzip
import io
import json
import lzma
import os
import random
import re
import tarfile
import zipfile

from harness import CAPTURES, FIXTURES, Case, rows_of

LOGS = {"busy": "ncu-busy.txt", "ok": "ncu-text.txt", "gpu-fault": "ncu-crash.txt", "no-kernels": "ncu-nokernels.txt"}
BUSY = (CAPTURES / LOGS["busy"]).read_bytes()


def tar_of(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def zip_of(files, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def random_file(chance, depth):
    """Its bytes, and the verdict of each file in it, by the rest of that file's path."""
    if depth < 3 and chance.random() < 0.4:
        files, verdicts = {}, {}
        for number in range(chance.randint(1, 3)):
            name = chance.choice(["run", "sub/run", "é ü", "=1+1", 'a,"b"']) + str(number)
            files[name], inner = random_file(chance, depth + 1)
            verdicts.update({f"/{name}{rest}": verdict for rest, verdict in inner.items()})
        content = chance.choice([tar_of, zip_of, lambda each: zip_of(each, zipfile.ZIP_STORED)])(files)
    elif chance.random() < 0.2:
        content, verdicts = b"\x89PNG" + chance.randbytes(chance.choice([400, 90000])), {"": "skipped"}
    else:
        verdict = chance.choice(sorted(LOGS))
        text = "step done\n" * chance.choice([0, 9000]) + (CAPTURES / LOGS[verdict]).read_text()
        content, verdicts = text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"])), {"": verdict}
    compress = chance.choice([bytes, bytes, gzip.compress, bz2.compress, lambda each: lzma.compress(each, preset=0)])
    return compress(content), verdicts


def random_runs(chance):
    """The mixed lines of one profiler's runs, of which some may be cut short, and whether none is."""
    steps = chance.choice([
        ["==PROF== Connected to process {0} (/a)", '==PROF== Profiling "k" - 0: 0%....50%....100% - 1 pass',
         "==PROF== Disconnected from process {0}"],
        ["Generating '/tmp/nsys-report-{0}.qdstrm'", "[1/1] [==10%   ] {0}.nsys-rep", "Generated:\n    /a/{0}.nsys-rep"],
        ["Completed Stage: Warm Up", "Completed Stage: Collection", "Completed Stage: Post Processing"],
        ["=={0}== Profiling application: ./a", "=={0}== Profiling result:", "=={0}== Generated result file: a.nvvp"]])
    count = 1 if "Profiling result" in steps[1] else chance.randint(1, 4)
    runs = [[step.format(10 + run) for step in steps[:chance.choice([1, 2, 3, 3, 3, 3])]] for run in range(count)]
    is_whole = all(len(run) == 3 for run in runs)
    lines = []
    while runs := [run for run in runs if run]:
        lines += [chance.choice(runs).pop(0)] + ["step done"] * chance.choice([0, 0, 0, 1, 8000])
    return "\n".join(lines) + "\n", is_whole


class Inbox(Case):
    def sheet(self, *paths, status=0):
        return rows_of(self.run_tool("explain", "--format", "csv", *paths, status=status))

    def verdicts(self, *paths, status=0):
        return {row["path"]: row["verdict"] for row in self.sheet(*paths, status=status)}

    def test_packing_changes_no_verdict(self):
        chance = random.Random(1)
        expected = {}
        for number in range(40):
            path = f"inbox/{chance.choice(['', 'deep/er/'])}{number}"
            content, verdicts = random_file(chance, 0)
            self.write(path, content)
            expected.update({path + rest: verdict for rest, verdict in verdicts.items()})
        self.assertEqual(self.verdicts("inbox"), expected)
        answer = self.json_of("explain", "inbox")
        self.assertEqual({each["path"]: each.get("verdict", "skipped") for each in answer["logs"] + answer["skipped"]}, expected)
        self.assertEqual(os.listdir(self.temporary), [])

    def test_a_log_is_ok_only_if_every_run_in_it_finished(self):
        chance = random.Random(1)
        expected = {}
        for number in range(40):
            text, is_whole = random_runs(chance)
            self.write(f"inbox/{number}", text.encode(chance.choice(["utf-8", "utf-16"])))
            expected[f"inbox/{number}"] = "ok" if is_whole else "unknown"
        self.assertEqual(self.verdicts("inbox", status=1), expected)

    def test_a_heading_with_no_result_is_no_success(self):
        table = '==1== Metric result:\nInvocations Metric Name Min Max Avg\nDevice "K80 (0)"\n    Kernel: k(int)\n'
        overflow = "1 flop_count_sp <OVERFLOW> <OVERFLOW> <OVERFLOW>\n"
        expected = {"Generated:\nOnce upon a time\n": "unknown", "Generated:\n    a.qdstrm\n": "unknown", table: "unknown",
                    table + overflow: "bad-metric", table + overflow + "1 ipc 0.5 0.5 0.5\n": "ok",
                    table + "1 dram_utilization Low (1) Low (1) Low (1)\n": "ok"}
        for number, text in enumerate(expected):
            self.write(f"inbox/{number}", text)
        self.assertEqual(list(self.verdicts("inbox", status=1).values()), list(expected.values()))

    def test_a_damaged_file_costs_no_other_its_answer(self):
        self.write("inbox/a.log", b"\0" * 5000 + BUSY)
        self.write("inbox/cut.tgz", gzip.compress(tar_of({"b": BUSY, "c": random.Random(1).randbytes(300000)}))[:-90000])
        self.write("inbox/cut.json", (FIXTURES / "reports/mended.json").read_text()[:900])
        os.mkfifo(self.folder / "inbox/pipe")
        (self.folder / "inbox/circle").symlink_to(self.folder / "inbox")
        verdicts = self.verdicts("inbox", status=2)
        self.assertEqual([path for path in verdicts if verdicts[path] != "skipped"], ["inbox/a.log", "inbox/cut.tgz/b"])
        self.assertLessEqual({"inbox/pipe", "inbox/circle", "inbox/cut.json", "inbox/cut.tgz"}, set(verdicts))
        self.assertRegex(self.errors, "cut.json is not whole JSON(?s:.*)cut.tgz: it cannot be read to its end")

    def test_archives_past_a_limit_are_refused(self):
        nested = BUSY
        for _ in range(5):
            nested = zip_of({"a": nested})
        huge = tarfile.TarInfo("a")
        huge.size = 2 << 30
        for content, saying in ((nested, "limit of 4 archives"), (huge.tobuf(), "limit of 1024 MiB")):
            self.refused("explain", self.write("sent", content), saying=saying)

    def test_users_text_stays_text(self):
        self.write("=cmd()", "@SUM(1) ``` <img src=x> [a](b) ==ERROR== Stuck. Use --a=<b>[c](d) *e*. HF_TOKEN=planted-secret\n")
        [row] = self.sheet("=cmd()", status=1)
        self.assertEqual((row["path"], row["message"][:6]), ("'=cmd()", "'@SUM("))
        reply = self.run_tool("explain", "=cmd()", "--format", "markdown", status=1)
        self.assertNotRegex(re.sub(r"(?ms)^(`{3,})\w+\n.*?^\1$", "", reply), r"(?<!\\)(<|\[|\*e)")
        self.assertNotIn("planted-secret", reply + str(row))

    def test_the_reply_has_the_cause_the_fix_and_what_to_send(self):
        for name in "ab":
            self.write(f"inbox/{name}", BUSY)
        self.run_tool("explain", "inbox", "--platform", "bare-metal", "--out", "inbox/reply.md")
        reply = self.read("inbox/reply.md")
        self.assertEqual(re.findall(r"\*\*([\w ]+)\.\*\*", reply), ["Cause", "Fix", "What to send next"])
        self.assertRegex(reply, "(?s)inbox/a, line.*inbox/b, line.*`dcgmi profile --pause`.*doctor --bundle")
        self.assertEqual(self.verdicts("inbox")["inbox/reply.md"], "skipped")

    def test_two_profilers_logs_with_one_cause_share_a_section(self):
        self.write("inbox/a", "==ERROR== ERR_NVGPUCTRPERM - The user does not have permission\n")
        self.write("inbox/b", "Illegal --gpu-metrics-devices arguments.\nInsufficient privilege, see ERR_NVGPUCTRPERM\n")
        fixes = [re.findall(r"(?m)^- .*", self.run_tool("explain", each, "--format", "markdown"))
                 for each in ("inbox/a", "inbox/b")]
        reply = self.run_tool("explain", "inbox", "--format", "markdown")
        self.assertEqual(reply.count("**Cause.**"), 1)
        self.assertCountEqual(re.findall(r"(?m)^- .*", reply), set(fixes[0] + fixes[1]))

    def test_a_report_gives_its_own_verdict_and_tested_fix(self):
        for report in (FIXTURES / "reports/mended.json", FIXTURES / "format-1/chip-report.json"):
            self.run_tool("report", report, "--out", "page.html")
            for row in self.sheet(report, "page.html"):
                self.assertEqual(row["verdict"], json.loads(report.read_text())["verdict"])
                self.assertIn("tested", row["fix"])
            self.json_of("explain", report)

    def test_answers_with_no_host_are_named_by_their_files(self):
        blocker = {"name": "driver", "status": "blocker", "detail": "There is no driver. (cuInit)", "category": "setup"}
        for number in range(1, 13):
            is_bad = number in (3, 4, 5, 9)
            self.write(f"nodes/gpu{number:02}.json", json.dumps({"format": "metric-bisect/doctor", "version": 1,
                       "verdict": "setup" if is_bad else "ok", "checks": [blocker] * is_bad}))
        self.assertEqual(self.run_tool("explain", "nodes").splitlines()[:2],
                         ["8 of 12 nodes can profile.", "   4  setup  There is no driver  gpu[03-05,09]"])
        self.write("nodes/gpu13.json", "")
        self.write("nodes/gpu14.json", self.read("nodes/gpu01.json")[:50])
        self.assertRegex(self.run_tool("explain", "nodes", status=2),
                         r"\A8 of 14 nodes can profile.\n.*\n +1 +no answer +its file is empty +gpu13\n +1 +no answer .* gpu14\n")
