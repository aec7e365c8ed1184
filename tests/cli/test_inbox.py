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
