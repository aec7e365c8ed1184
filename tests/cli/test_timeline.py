"""Timelines, on the stand-in GPU, where a unit of work takes a nanosecond and the host takes no time."""
import collections
import gzip
import json
import os
import random
import signal
import subprocess
import unittest
from decimal import Decimal

from collector_harness import APP, WithSteps
from harness import H200_IMAGE, INSTRUCTIONS, ROOT, rows_of

GPU_WORK = ("kernel", "gpu_memcpy", "gpu_memset")
TRACE_ENGINE = os.environ.get("TRACE_ENGINE")


def slices(document, *categories):
    return [event for event in document["traceEvents"] if event["ph"] == "X" and event["cat"] in categories]


def nanoseconds(events):
    return [(event["name"], int(event["dur"] * 1000)) for event in events]


def names_of(document, what):
    return [event["args"]["name"] for event in document["traceEvents"] if event["name"] == f"{what}_name"]


class WithTimeline(WithSteps):
    def setUp(self):
        super().setUp()
        self.cupti = self.use_faulty_gpu(chips="GH100", image=str(H200_IMAGE))

    def load(self, name="t.json"):
        data = (self.folder / name).read_bytes()
        return json.loads(gzip.decompress(data) if name.endswith(".gz") else data, parse_float=Decimal)

    def timeline(self, steps, *options, name="t.json", **more):
        self.table = self.run_tool("collect", *self.cupti, "--timeline", name, *options, "--", *self.program_for(steps), **more)
        return self.load(name)


class RandomTimelines(WithTimeline):
    def random_steps(self, choose):
        """The steps, and the events that they make. A range lasts as long as the work inside it."""
        steps, work, ranges = [], [], []
        pushed, started, now = [], [], 0
        for number in range(choose.randint(1, 25)):
            kind = choose.choice(["launch", "aside", "copy", "push", "pop", "open", "close", "sync"])
            size = choose.randint(1, 5000)
            name = choose.choice(["a", 'q"uo\\te', "größe"]) + str(number)
            if kind in ("launch", "aside", "copy"):
                steps.append({"launch": f"{name}={size}", "aside": f"aside:{name}={size}", "copy": f"copy:{size}"}[kind])
                work.append(("Memcpy HtoD" if kind == "copy" else name, size))
                now += size
            elif kind in ("push", "open"):
                steps.append(f"{kind}:{name}")
                (pushed if kind == "push" else started).append((name, now))
            elif still_open := {"pop": pushed, "close": started}.get(kind):
                steps.append(kind)
                name, start = still_open.pop(-1 if kind == "pop" else 0)
                ranges.append((name, now - start))
            else:
                steps.append("sync")
        ranges += [(name, now + 1 - start) for name, start in pushed + started]
        return [*steps, "last=1"], [*work, ("last", 1)], ranges

    def test_each_rank_has_its_work_its_ranges_and_its_arrows(self):
        programs = [self.random_steps(random.Random(seed)) for seed in range(40)]
        line = "; ".join(f"RANK={rank} APP " + " ".join(f"'{step}'" for step in steps)
                         for rank, (steps, _, _) in reversed(list(enumerate(programs))))
        document = self.timeline(line, name="t.json.gz")
        events = document["traceEvents"]
        ids = [event["pid"] for event in events if event["name"] == "process_name"]
        self.assertEqual([name.split()[1] for name in names_of(document, "process")], [str(rank) for rank in range(40)])
        for process, (steps, work, ranges) in zip(ids, programs):
            own = {"traceEvents": [event for event in events if event["pid"] == process]}
            self.assertEqual(nanoseconds(slices(own, *GPU_WORK)), work, steps)
            self.assertEqual(sorted(nanoseconds(slices(own, "user_annotation"))), sorted(ranges), steps)

        calls = {event["args"]["correlation"]: event for event in slices(document, "cuda_driver")}
        self.assertEqual(len(calls), len(slices(document, "cuda_driver")))
        arrows = {(event["ph"], event["id"], event["pid"], event["tid"], event["ts"]) for event in events if event["ph"] in "sf"}
        for event in slices(document, *GPU_WORK):
            call = calls[event["args"]["correlation"]]
            self.assertEqual((call["name"], call["pid"]),
                             ("cuLaunchKernel" if event["cat"] == "kernel" else "cuMemcpyHtoD", event["pid"]))
            for phase, end in (("s", call), ("f", event)):
                arrows.remove((phase, event["args"]["correlation"], end["pid"], end["tid"], end["ts"]))
        self.assertEqual(arrows, set())

        tracks = collections.defaultdict(list)
        for event in slices(document, *GPU_WORK, "cuda_driver", "user_annotation"):
            tracks[event["pid"], event["tid"]].append((event["ts"], event["ts"] + event["dur"]))
        self.assertEqual([(a, b) for spans in tracks.values() for a in spans for b in spans if a[0] < b[0] < a[1] < b[1]], [])


class Timelines(WithTimeline):
    def test_a_kernel_has_kinetos_fields_and_the_table_is_written_too(self):
        document = self.timeline("RANK=3 APP a=1500/4")
        kernel, = slices(document, "kernel")
        self.assertEqual({key: kernel["args"][key] for key in ("device", "stream", "grid", "block", "registers per thread")},
                         {"device": 0, "stream": 7, "grid": [4, 1, 1], "block": [32, 1, 1], "registers per thread": 24})
        self.assertEqual((kernel["tid"], kernel["dur"], document["distributedInfo"]), (7, Decimal("1.5"), {"rank": 3}))
        self.assertEqual(min(event["ts"] for event in slices(document, "cuda_driver")), 1)
        self.assertEqual(([row["duration"] for row in rows_of(self.table)], self.runs()), (["1500"], 1))

    def test_overlapping_kernels_and_threads_get_tracks_of_their_own(self):
        document = self.timeline("long=500 dependent=2 next=3 threads:b")
        self.assertEqual(nanoseconds(slices(document, "kernel"))[:3], [("long", 500), ("dependent", 501), ("next", 3)])
        names = names_of(document, "thread")
        self.assertEqual((sum(name.startswith("thread") for name in names), names[3:]),
                         (3, ["GPU 0 stream 7", "GPU 0 stream 7, lane 2"]))

    def test_filters_choose_the_launches_with_their_calls_and_ranges(self):
        document = self.timeline("push:warm a=1 pop a=1 push:step b=2 a=3 pop a=4", "--nvtx-include", "step/")
        self.assertEqual(nanoseconds(slices(document, "kernel", "cuda_driver", "user_annotation")),
                         [("cuLaunchKernel", 2), ("cuLaunchKernel", 3), ("step", 5), ("b", 2), ("a", 3)])

    def test_the_counters_get_a_run_of_their_own(self):
        document = self.timeline("a=5x9", "--metrics", "overview")
        self.assertEqual((len(slices(document, "kernel")), self.runs()), (9, 2))
        self.timeline("a=5", "--metrics", INSTRUCTIONS)
        self.assertEqual(rows_of(self.table)[0][INSTRUCTIONS], "5")

    def test_a_crash_gives_a_valid_file_that_replaces_no_whole_one(self):
        self.assertEqual(slices(self.timeline("a abort", name="t.json.gz", status=1), "kernel"), [])
        self.timeline("a=1 b=2", name="t.json.gz")
        self.assertEqual(len(slices(self.timeline("push:step a=7 sync abort", name="t.json.gz", status=1), "kernel")), 2)
        partial = self.load("t.json.partial.gz")
        self.assertEqual(nanoseconds(slices(partial, "kernel", "user_annotation")), [("step", 7), ("a", 7)])
        self.assertIn("signal 6", partial["problems"][0])

    def test_an_interrupt_gives_a_valid_file(self):
        process = self.start("collect", *self.cupti, "--timeline", "t.json", "--", APP, "a=5x3", "touch:ready", "wait:never")
        self.wait_until((self.folder / "ready").exists)
        process.send_signal(signal.SIGINT)
        process.communicate()
        self.assertEqual((process.returncode, nanoseconds(slices(self.load(), "kernel"))), (3, [("a", 5)] * 3))

    def test_no_file_of_the_users_is_replaced(self):
        self.write("mine.json.gz", gzip.compress(b'{"traceEvents": []}'))
        self.refused("collect", "--timeline", "mine.json.gz", "--", APP, saying="is not a timeline")
        self.refused("collect", "--timeline", "t.json", "--out", "t.json", "--", APP, saying="another output")
        self.refused("collect", "--timeline", "-", "--", APP, saying="a file of its own")

    def test_the_summary_has_the_time_in_each_range(self):
        self.run_tool("collect", *self.cupti, "--", APP, *"a=1000000 push:step b=1000000 push:inner a=2000000 pop pop".split())
        self.assertRegex(self.errors, r"in NVTX range\n 75% \S+ +3.00 +2  step\n 50% \S+ +2.00 +1  inner\n")

    @unittest.skipUnless(TRACE_ENGINE, "set TRACE_ENGINE to the folder of npm's @paulirish/trace_engine")
    def test_chromes_own_reader_shows_every_event_on_its_track(self):
        self.timeline("push:step copy:3000 a=5000 aside:b=7000 pop long=4000 dependent=1001")
        read = subprocess.run(["node", ROOT / "tests/support/read_timeline.mjs", TRACE_ENGINE, self.folder / "t.json"],
                              capture_output=True, text=True)
        self.assertEqual(read.returncode, 0, read.stderr)
        tracks = json.loads(read.stdout)
        self.assertEqual(tracks["GPU 0 stream 7"], [["Memcpy HtoD", 3, 0], ["a", 5, 0], ["long", 4, 0]])
        self.assertEqual(tracks["GPU 0 stream 7, lane 2"], [["dependent", 5, 0]])
        host, = (events for name, events in tracks.items() if name.startswith("thread"))
        self.assertEqual([event for event in host if event[1] > 0][:4],
                         [["step", 15, 0], ["cuMemcpyHtoD", 3, 1], ["cuLaunchKernel", 5, 1], ["cuLaunchKernel", 7, 1]])
