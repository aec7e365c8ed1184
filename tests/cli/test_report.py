"""Markdown, redaction, and the HTML page in a real browser."""
import html
import json
import os
import re
import shlex
import shutil
import subprocess
import unittest

from harness import BUILD, FIXTURES, H200_IMAGE, LETTERS, PAIR, Case, needs_core

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
HOSTILE = ["</script><script>document.title='pwned'</script>__a", "<img/src=x/onerror=document.title='pwned'>__b",
           "```__c", "&amp;__d"]
# Uses the page as a reader would, and leaves what it saw in the DOM.
READER = """<script>
const search = document.getElementById("search");
search.value = "%s";
search.dispatchEvent(new Event("input"));
const shown = [...document.querySelectorAll("details[open] li")].filter((item) => !item.hidden);
const texts = (selector) => [...document.querySelectorAll(selector)].map((each) => each.textContent);
const button = document.querySelector(".group button");
button.click();
const seen = {
  shown: shown.map((item) => item.textContent), title: document.title, images: document.images.length,
  background: getComputedStyle(document.body).backgroundColor, selected: String(getSelection()),
  proved: document.querySelectorAll("td.proved").length, probes: document.querySelectorAll(".probes path").length,
  requests: performance.getEntriesByType("resource").length, pressed: button.textContent, headings: texts("h2"),
  evidence: texts(".evidence tr"), commands: texts(".group pre"), noMatch: texts("#no-match")[0]};
HTMLAnchorElement.prototype.click = function () { seen.savedAs = this.download; };
window.Blob = class extends Blob { constructor(parts) { super(parts); seen.saved = JSON.parse(parts[0]); } };
document.getElementById("save").click();
setTimeout(() => (document.body.dataset.seen = JSON.stringify({...seen, later: button.textContent})), 3000);
</script>"""
# What a reader meets first, and what stands in their way. A frame has a phone's width, which a window cannot.
LAYOUT = """<iframe style="width: 360px; height: 700px" srcdoc="%s"></iframe><script>
onload = () => {
  const all = (selector) => [...frames[0].document.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((each) => each.textContent.trim());
  const seen = {
    stops: all("button, input, summary, [tabindex]").filter((each) => each.checkVisibility()).length,
    commands: texts("pre"), firstCommandAt: all("pre")[0].getBoundingClientRect().top,
    probes: texts(".probes summary span:nth-child(3)"), probeCommands: texts(".probes .ran"),
    reproducers: all(".reproducer pre").map((each) => [each.closest("dd").firstChild.textContent, each.textContent])};
  all("details").forEach((each) => (each.open = true));
  seen.smallestText = Math.min(...all("td, th").map((each) => parseFloat(getComputedStyle(each).fontSize)));
  seen.tooWide = all("*").filter((each) => each.clientWidth > 0 && each.scrollWidth > each.clientWidth + 1)
    .map((each) => each.outerHTML.slice(0, 80));
  document.body.dataset.seen = JSON.stringify(seen);
};
</script>"""


class Reports(Case):
    def hostile_report(self):
        self.write("list", "\n".join(HOSTILE))
        self.run_tool("diagnose", "--metrics", "@list", "--out", "r.json", "--run",
                      "case {metrics} in *script*img*) printf '\\033[2J```\\n'; exit 1;; esac")

    def read_page(self, report, search, dark):
        self.write("page.html", self.run_tool("report", report, "--format", "html") + READER % search)
        return self.seen_in_browser(dark)

    def layout_of(self, report):
        page = self.run_tool("report", report, "--format", "html")
        self.write("page.html", "<meta charset=utf-8>" + LAYOUT % html.escape(page))
        return self.seen_in_browser(dark=False)

    def seen_in_browser(self, dark):
        options = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--dump-dom",
                   "--disable-background-networking", "--disable-component-update", "--virtual-time-budget=5000",
                   f"--user-data-dir={self.folder / 'browser'}", f"--blink-settings=preferredColorScheme={int(not dark)}"]
        if os.geteuid() == 0:
            options.append("--no-sandbox")
        page = subprocess.run([BROWSER, *options, (self.folder / "page.html").as_uri()], capture_output=True, text=True)
        return json.loads(html.unescape(re.search('data-seen="([^"]*)"', page.stdout).group(1)))

    @unittest.skipUnless(BROWSER, "no Chromium")
    def test_the_page_works_light_and_dark(self):
        report = FIXTURES / "format-1/chip-report.json"
        light, dark = (self.read_page(report, "PCIE__read", dark) for dark in (False, True))
        self.assertIn("pcie__read_bytes.sum", light["shown"])
        self.assertTrue(all("pcie__read" in name for name in light["shown"]))
        self.assertEqual((light["requests"], light["proved"], light["noMatch"]), (0, 2, "Found in Run 2."))
        self.assertEqual(light["probes"], json.loads(report.read_text())["probes"]["run"])
        self.assertEqual((light["background"], dark["background"]), ("rgb(255, 255, 255)", "rgb(18, 22, 28)"))

    @unittest.skipUnless(BROWSER, "no Chromium")
    def test_hostile_names_stay_text_in_the_page(self):
        self.hostile_report()
        seen = self.read_page("r.json", "__", dark=False)
        self.assertEqual((sorted(seen["shown"]), seen["images"]), (sorted(HOSTILE), 0))
        self.assertEqual(seen["title"], "metric-bisect: metric-conflict")
        self.assertIn("```__c", seen["selected"])
        self.assertEqual(seen["saved"], json.loads(self.read("r.json")))

    @unittest.skipUnless(BROWSER, "no Chromium")
    def test_the_page_shows_its_proof_and_commands_that_run(self):
        self.run_tool("group", "--metrics", LETTERS, "--run", PAIR, "--out", "r.json")
        finding = json.loads(self.read("r.json"))["findings"][0]
        seen = self.read_page(self.folder / "r.json", "no such name", dark=False)
        self.assertEqual(len(seen["evidence"]), 1 + len(finding["evidence"]))
        self.assertIn(", ".join(finding["minimal_set"]) + "fail", "\n".join(seen["evidence"]))
        self.assertEqual((seen["headings"][1], seen["savedAs"], seen["later"]), ("Groups", "r.json", "Copy"))
        self.assertNotEqual(seen["pressed"], "Copy")
        self.assertIn("No metric in this report matches", seen["noMatch"])
        self.assertLess(self.read("page.html").index("fewer than 2 groups"), self.read("page.html").index("<dl>"))
        self.assertEqual(len(seen["commands"]), 2)
        for command in seen["commands"]:
            self.assertIn("ok:", self.shell(f"PATH={BUILD}:$PATH; {command}"))

    @needs_core
    @unittest.skipUnless(BROWSER, "no Chromium")
    def test_the_page_of_a_mended_command(self):
        self.use_stand_ins()
        self.run_tool("diagnose", *self.use_faulty_gpu(chips="GH100"), "--out", "r.json", "--", "ncu", "--cache-control", "none",
                      "--metrics", "dram__bytes.sum,nvlrx__bytes.sum", "-k", "shfit", BUILD / "gpu-program", "shift", "scale")
        seen = self.layout_of("r.json")
        self.assertEqual(shlex.split(seen["commands"][0]), json.loads(self.read("r.json"))["remedies"][0]["command"])
        self.assertLess(seen["firstCommandAt"], 350)
        self.assertEqual((seen["probes"][0], seen["probes"][-1]), ("your command", "corrected command"))
        self.assertIn("-k shift", seen["probeCommands"][-1])
        (first, for_first), (second, for_second) = seen["reproducers"]
        self.assertRegex(f"{first} | {for_first}", "shfit.* [|] ncu .*--cache-control none.* -k shfit")
        self.assertRegex(f"{second} | {for_second}", "^nvlrx__bytes.sum [|] ncu .*--cache-control none.*nvlrx.* -k shift")
        self.assertEqual(seen["tooWide"], [])

    @unittest.skipUnless(BROWSER, "no Chromium")
    def test_a_large_page_has_few_stops_and_fits_a_phone(self):
        self.run_tool("group", "--metrics", ",".join(f"unit{i}__{'long_' * 12}" for i in range(30)), "--out", "r.json",
                      "--run", "case {metrics} in *,*,*) exit 1;; esac")
        for report in ("r.json", FIXTURES / "format-1/chip-report.json"):
            seen = self.layout_of(report)
            self.assertLess(seen["stops"], 12)
            self.assertGreater(seen["smallestText"], 12)
            self.assertEqual(seen["tooWide"], [])

    @needs_core
    def test_each_reproducer_fails_when_it_is_run_as_its_first_line_says(self):
        metrics = "dram__bytes.sum,pcie__read_bytes.sum,nvlrx__bytes.sum"
        self.run_tool("diagnose", "--chip", "GH100", "--availability", H200_IMAGE, "--metrics", metrics, "--out", "r.html")
        findings = json.loads(self.run_tool("report", "r.html", "--json"))["findings"]
        programs = [html.unescape(each) for each in re.findall(r"(?s)<pre[^>]*>(// g\+\+.*?)</pre>", self.read("r.html"))]
        self.assertEqual((len(programs), sorted(finding["code"] for finding in findings)), (2, ["27", "999"]))
        # A toolkit in NVIDIA's layout, whichever way this one was installed.
        self.environment["CUDA_HOME"] = str(self.folder / "cuda")
        cupti_headers, cuda_headers = os.environ["CUPTI_INCLUDE"].split(":")
        self.shell(f"mkdir -p cuda/extras/CUPTI bin; ln -s {cuda_headers} cuda/include\n"
                   f"ln -s {cupti_headers} cuda/extras/CUPTI/include\n"
                   f"ln -s {os.path.dirname(os.environ['CUPTI_LIBRARY'])} cuda/extras/CUPTI/lib64")
        self.write("bin/g++", f'#!/bin/sh\nexec {shutil.which(os.environ["CXX"])} "$@"\n', executable=True)
        for program, finding in zip(programs, findings):
            self.write("repro.cpp", program)
            printed = self.shell(f"PATH=bin:$PATH; {program.splitlines()[0][3:]} || echo status $?")
            self.assertEqual(printed.split()[1:], [finding["code"], "status", "1"])

    @unittest.skipUnless(BROWSER, "no Chromium")
    def test_the_command_comes_first(self):
        self.run_tool("diagnose", "--metrics", LETTERS, "--run", PAIR, "--max-probes", 3, "--out", "partial.json", status=3)
        for report, command in ((FIXTURES / "format-1/chip-report.json", "metric-bisect collect chip-report.json"),
                                ("partial.json", "--journal metric-bisect-run.journal")):
            seen = self.layout_of(report)
            self.assertIn(command, seen["commands"][0])
            self.assertLess(seen["firstCommandAt"], 400)
        self.assertIn("came from the journal", self.shell(seen["commands"][0] + " --overwrite"))

    @needs_core
    def test_the_headline_counts_all_that_is_left_out(self):
        metrics = "sm__throughput.avg.pct_of_peak_sustained_elapsed,dram__bytes.sum,dram__nope.sum,lts__t_bytes.sum"
        self.run_tool("group", "--chip", "GH100", "--max-passes", 1, "--metrics", metrics, "--out", "r.json", status=None)
        self.assertIn("2 of these 4 metrics cannot be collected", self.run_tool("report", "r.json", "--format", "html"))

    def test_hostile_names_stay_inside_markdown_fences(self):
        self.hostile_report()
        markdown = self.run_tool("report", "r.json", "--format", "markdown")
        outside = re.sub(r"(?ms)^(`{3,})\w+\n.*?^\1$", "", markdown)
        self.assertEqual(outside.split(), "## metric-bisect: metric-conflict ### To reproduce ### Versions".split())
        self.assertNotIn("\x1b", markdown)

    @needs_core
    def test_redact_removes_every_private_name(self):
        self.environment["SECRET_TOKEN"] = "secret"
        program = self.write("secret/secret_app", "#!/bin/sh\necho secret $0; exit $2\n", executable=True)
        for scenario, status in (({"breaks": "secret"}, 0), ({"always": "Error: Internal profiling error 1:999. secret"}, 0),
                                 ({"fail_together": [["ipc"]]}, 0), ({}, 1)):
            self.use_stand_ins(kernels=["secret_kernel"], **scenario)
            command = ("--kernel", "secret", "--", "nvprof", "-m", "all", "-o", "secret", program, "secret", status)
            outputs = [self.run_tool("diagnose", "--redact", "--json", *command)]
            self.run_tool("diagnose", "--out", "secret.json", *command)
            self.assertNotIn("SECRET_TOKEN", self.read("secret.json"))
            outputs += [self.run_tool("report", "secret.json", "--redact", "--format", each)
                        for each in ("text", "json", "markdown", "html")]
            for output in outputs:
                self.assertNotRegex(output, "secret|metric-bisect-test|stand-ins")

    def test_damaged_and_later_reports_are_refused(self):
        text = (FIXTURES / "format-1/report.json").read_text()
        for content, saying in ((text[:500], "not whole JSON"), (text.replace('"version": 1', '"version": 2'), "Upgrade"),
                                (text.replace('"set": "', '"set": "9999,'), "damaged"), ("{}", "not a metric-bisect")):
            self.write("r.json", content)
            self.refused("report", "r.json", saying=saying)
