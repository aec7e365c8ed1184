"""Random lists on random chips, judged by CUPTI itself. SEEDS=100 tries more of them."""
import json
import os
import random
import re
import tomllib

import real_cupti
from harness import Case, needs_core, validated

CHIPS = ["TU104", "TU116", "GA100", "GA102", "GA10B", "AD102", "GH100", "GB100", "GB202", "GB20B"]
# Renamed, in conflict with most others, and of several passes: a uniform choice would seldom draw these.
NOTABLE = ["dram__bytes_read.sum", "dram__bytes_op_write.sum", "pcie__read_bytes.sum", "nvlrx__bytes.sum",
           "sm__throughput.avg.pct_of_peak_sustained_elapsed", "lts__t_sector_hit_rate.pct", "sm__inst_executed_pipe_fp16.sum",
           "sm__pipe_tensor_op_hmma_cycles_active.avg", "lts__t_requests_srcnode_gpc_realtime.avg"]
# The text before the names, each name's line, and the text after them.
FORMS = [("# mine\n", "{}\n", ""), ("METRICS = [\n", "    '{}',  # a remark\n", "]\n"), ("metrics:\r\n", "  - {}\r\n", ""),
         ('ncu -k regex:my__kernel --metrics "\\\n', "{},\\\n", '" ./app\n'), ("name;why\n", "{};It is needed\n", ""),
         ("label,metric\n", "# of things,{}\n", ""), ("M = {\n", '  "PCIe # bytes": "{}",\n', "}\nfind(name__in=M)\n"),
         ('M = "', "{}\\n", '"\n'), ("id\tlabel\tmetric\n", "1\tin // out\t{}\n", "")]
# Ways to write a name from its start and its end.
BUILT = ['f"{}{{x}}{}"', "{}${{x}}{}", "{}{{a,b}}{}", '"{}%s{}" % x', '"{}"\n  "{}"', '"{}" + x + "{}"',
         'P = "{}"; P + "_op_read.sum"', "$({})_op_read.sum"]


def metrics_in(formula):
    return re.findall(r"[\w.]+__[\w.]+", formula)


def words_of(name):
    return set(re.split(r"[_.]+", name)) - {"op", "subpipe", "type"}


class RandomList:
    def __init__(self, seed):
        choose = random.Random(seed)
        self.chips = choose.sample(CHIPS, 3)
        self.sampling = seed % 4 == 3
        self.limit = 1 if self.sampling else choose.choice([1, 1, 2, None])
        names = set(choose.sample(NOTABLE, 5))
        for chip in [*self.chips, choose.choice(CHIPS)]:
            known = real_cupti.metrics_of(chip, self.sampling)
            names.update(base + choose.choice(known[base]) for base in choose.sample(sorted(known), 4))
        misspelt = choose.choice(sorted(names))
        place = choose.randrange(misspelt.index("__") + 3, len(misspelt))
        self.names = sorted(names | {misspelt[:place] + "q" + misspelt[place:]})
        choose.shuffle(self.names)
        before, line, after = FORMS[seed % len(FORMS)]
        self.text = before + "".join(map(line.format, self.names)) + after
        self.options = ["--chip", ",".join(self.chips), "--metrics", "@list", *["--mode", "pm-sampling"] * self.sampling,
                        *(["--max-passes", self.limit] if self.limit else [])]

    def fits(self, chip, metrics):
        passes = real_cupti.passes(chip, metrics, self.sampling)
        return passes is not None and passes <= (self.limit or passes)

    def reason(self, chip, name):
        if real_cupti.passes(chip, [name], self.sampling) is None:
            return "fails-alone"
        return None if self.fits(chip, [name]) else "too-many-passes"


@needs_core
class RandomLists(Case):
    def judge_plan(self, case, chip, plan):
        for old, new in plan["renamed"].items():
            self.assertEqual((case.reason(chip, old), words_of(old)), ("fails-alone", words_of(new)))
        placed = [name for group in plan["groups"] for name in group] + list(plan["left_out"])
        self.assertCountEqual(placed, {plan["renamed"].get(name, name) for name in case.names})
        self.assertEqual(plan["left_out"], {name: case.reason(chip, name) for name in plan["left_out"]})
        for group in plan["groups"]:
            self.assertTrue(case.fits(chip, group), group)

    def judge_check(self, case, chip, report, renamed):
        failing = {name for name in case.names if case.reason(chip, name)}
        self.assertEqual(report["verdict"] == "ok", case.fits(chip, case.names))
        self.assertEqual({name for finding in report["findings"] for name in finding.get("metrics", [])}, failing)
        remarks = [each for each in report["review"]["remarks"] if each["kind"] not in ("conflict", "often-hidden")]
        self.assertCountEqual([remark["metric"] for remark in remarks], failing)
        self.assertEqual({remark["metric"] for remark in remarks if remark["kind"] == "renamed"}, set(renamed))
        for remark in remarks:
            name = remark["metric"]
            self.assertIn(name, case.text.splitlines()[remark["line"] - 1])
            self.assertEqual(remark.get("passes"), real_cupti.passes(chip, [name], case.sampling))
            base = re.match(r".*?__\w+", name)[0]
            if remark["kind"] in ("not-on-chip", "not-sampled"):
                self.assertNotIn(base, real_cupti.metrics_of(chip, case.sampling))
            if remark["reason"].startswith("No chip"):
                self.assertFalse(any(base in real_cupti.metrics_of(each) for each in CHIPS), name)
            for member in metrics_in(remark.get("substitute", "")):
                self.assertTrue(case.fits(chip, [member]), remark)

    def test_each_metric_is_in_one_group_or_left_out_with_a_true_reason(self):
        for seed in range(int(os.environ.get("SEEDS", 4))):
            case = RandomList(seed)
            with self.subTest(seed=seed, options=case.options, text=case.text):
                self.write("list", case.text)
                plans = tomllib.loads(self.write("plan", self.run_tool("group", *case.options, "--format", "toml")).read_text())
                reports = self.json_of("check", *case.options, status=1)["reports"]
                self.assertEqual(list(plans["chips"]), case.chips)
                for chip, report in zip(case.chips, reports, strict=True):
                    self.judge_plan(case, chip, plans["chips"][chip])
                    self.judge_check(case, chip, validated(json.dumps(report)), plans["chips"][chip]["renamed"])
                self.run_tool("check", "--plan", "plan")

    def test_every_form_gives_its_names_and_a_built_name_is_refused(self):
        known = real_cupti.metrics_of("GH100")
        for seed, (before, line, after) in enumerate(FORMS * (1 + int(os.environ.get("SEEDS", 0)) // len(FORMS))):
            choose = random.Random(seed)
            names = [base + choose.choice(known[base]) for base in choose.sample(sorted(known), 6)]
            text = before + "".join(map(line.format, names)) + after
            name = choose.choice([base + ".sum" for base in sorted(known) if base.startswith(("sm__", "lts__", "dram__"))])
            cut = choose.choice([mark.end() for mark in re.finditer(r"_+|\.", name)])
            built = BUILT[seed % len(BUILT)].format(name[:cut], name[cut:])
            with self.subTest(text=text, built=built):
                self.write("list", text)
                self.assertCountEqual(self.run_tool("list", "--chip", "GH100", "--metrics", "@list").split(), names)
                self.write("list", text + built)
                self.refused("check", "--chip", "GH100", "--metrics", "@list", saying=f"list:{len(text.splitlines()) + 1}: ")
