"""doctor over many nodes, beside a running job, and as a bundle; and --like on what it sends."""
import json
import os
import random
import shutil
import tarfile
import unittest

from harness import BUILD, CAPTURES, FIXTURES, H200_IMAGE, PROGRAM, ROOT, Case, needs_core, needs_slurm, validated

# What makes a node's stand-in fail, by the verdict that it should get.
NODE_FAULTS = {"ok": "", "permission": "FAULTY_RESULT=35", "busy": "FAULTY_RESULT=26", "setup": "LD_LIBRARY_PATH="}
needs_own_proc = unittest.skipUnless(os.geteuid() == 0 and os.path.isdir("/proc/driver")
                                     and os.system("unshare --mount true 2>/dev/null") == 0, "not root")


@needs_core
class WithGpu(Case):
    def setUp(self):
        super().setUp()
        self.cupti = self.use_faulty_gpu(chips="GH100", image=str(H200_IMAGE))


class Cluster(WithGpu):
    def launcher(self, commands):
        """Runs each node's command side by side, with the check as its arguments, and labels the lines as srun -l does."""
        lines = [f"SLURMD_NODENAME=gpu{rank + 1:02} SLURM_PROCID={rank} {command} | sed -u 's/^/{rank}: /' &"
                 for rank, command in enumerate(commands)]
        self.write("launch", f"#!/bin/sh\nexport SLURM_NTASKS={len(lines)} SLURM_STEP_NODELIST='gpu[01-{len(lines):02}]'\n"
                   + "\n".join(lines) + "\nwait\n", executable=True)
        return ["--launcher", "./launch", *self.cupti]

    def test_no_node_hides_another(self):
        chance = random.Random(1)
        verdicts = [*NODE_FAULTS, "unknown", "ok", "permission"]
        chance.shuffle(verdicts)
        options = self.launcher([f'{NODE_FAULTS[each]} "$@"' if each in NODE_FAULTS else "false" for each in verdicts])
        text = self.run_tool("doctor", *options, "--out", "nodes.json", status=1)
        answer = validated(self.read("nodes.json"))
        self.assertEqual([(node["host"], node["verdict"]) for node in answer["nodes"]],
                         [(f"gpu{rank + 1:02}", verdict) for rank, verdict in enumerate(verdicts)])
        self.assertEqual(answer["verdict"], "permission")
        self.assertRegex(text, r"\A2 of 7 nodes can profile.\n  2  permission ")
        self.assertRegex(text, f"no answer .* gpu0{verdicts.index('unknown') + 1}\n")
        self.assertEqual(self.run_tool("explain", "nodes.json", status=1), text)
        for node in answer["nodes"]:
            self.write(f"saved/{node['host']}.json", json.dumps(node))
        self.assertEqual(self.run_tool("explain", "saved", status=1), text)

    def test_an_answer_outlives_a_launcher_that_cuts_lines(self):
        self.write("cut", '#!/bin/sh\n"$@" | split -b $BYTES --filter="cat; echo"\n', executable=True)
        answer = self.json_of("doctor", *self.launcher([f'BYTES={size} ./cut "$@"' for size in (2048, 3000, 4096)]))
        self.assertEqual([node["verdict"] for node in answer["nodes"]], ["ok"] * 3)

    def test_a_node_that_hangs_is_named(self):
        self.write("hang", '#!/bin/sh\n"$@" | head -n 4\nsleep 600\n', executable=True)
        answer = self.json_of("doctor", *self.launcher(['"$@"', './hang "$@"']), "--passive", "--timeout", 0.6, status=1)
        self.assertEqual([(each["rule"], each["hosts"]) for each in answer["summary"]["causes"]], [("no-answer", ["gpu02"])])

    def test_a_node_may_have_another_name_than_pdshs(self):
        self.write("pdsh", '#!/bin/sh\nshift 2\nfor n in 1 2; do SLURMD_NODENAME=real$n "$@" | sed "s/^/gpu$n: /"; done\n',
                   executable=True)
        answer = self.json_of("doctor", "--passive", "--launcher", "./pdsh -w gpu[1-3]", status=1)
        self.assertEqual([node["host"] for node in answer["nodes"]], ["gpu3", "real1", "real2"])

    def test_a_launcher_with_no_list_hides_no_dead_node(self):
        for ending, status, table in (
                ("true", 0, r"\Aok: "),
                ("echo it is down; exit 255", 1, r"\A1 of at least 2 nodes .*\n +1 +no answer .*status 255"),
                ("echo ssh: connect to host gpu02 port 22: No route to host", 1,
                 r"\A1 of 2 nodes .*\n +1 +no answer .* gpu02\n")):
            self.write("launch", f'#!/bin/sh\n"$@"\n{ending}\n', executable=True)
            self.assertRegex(self.run_tool("doctor", "--passive", "--launcher", "./launch", status=status), table)

    def test_a_launcher_that_starts_nothing_is_no_answer(self):
        self.run_tool("doctor", "--launcher", "echo no such partition; false", status=3)
        self.assertIn("no such partition", self.errors)

    @needs_slurm
    def test_with_slurm(self):
        self.write("task", '#!/bin/sh\n[ $SLURMD_NODENAME != node2 ] || export FAULTY_RESULT=35\n'
                   '[ $SLURMD_NODENAME = node3 ] || exec "$@"\n', executable=True)
        text = self.shell(f"NODES=3 {ROOT}/tests/support/with-slurm {PROGRAM} doctor --cupti {self.cupti[1]} "
                          "--launcher 'srun -N3 --label ./task' || true")
        self.assertRegex(text, r"\A1 of 3 nodes can profile.\n  1  permission .* node2\n  1  no answer .* node3\n")

    @unittest.skipUnless(shutil.which("mpirun"), "no Open MPI")
    def test_with_open_mpi(self):
        self.environment.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
        self.write("task", '#!/bin/sh\n[ $OMPI_COMM_WORLD_RANK != 0 ] || export FAULTY_RESULT=26\n'
                   '[ $OMPI_COMM_WORLD_RANK = 2 ] || exec "$@"\n', executable=True)
        answer = self.json_of("doctor", *self.cupti, "--launcher", "mpirun --oversubscribe --tag-output -n 3 ./task", status=1)
        self.assertEqual(sorted(node["verdict"] for node in answer["nodes"]), ["busy", "ok", "unknown"])
        self.assertIn("rank2", [node["host"] for node in answer["nodes"]])


class OneMachine(WithGpu):
    def with_driver_setting(self, admin_only, command):
        """The driver's files, in a /proc/driver that only this command sees."""
        self.write("driver-files/nvidia/params", f"RmProfilingAdminOnly: {admin_only}\n")
        self.write("driver-files/nvidia/version", "NVRM version: 580.105.08 of today\n")
        self.write("inside", f"mount --bind driver-files /proc/driver || exit\n{command}")
        return self.shell("unshare --mount sh inside")

    @needs_own_proc
    def test_root_is_told_about_ordinary_users(self):
        doctor = f"{PROGRAM} doctor --cupti {self.cupti[1]}"
        self.assertRegex(self.with_driver_setting(1, doctor), r"(?s)\ARoot can profile.*users cannot.*AdminUsers=0")
        self.assertRegex(self.with_driver_setting(0, doctor), r"(?s)\AThis machine can profile.*ok +ordinary users")
        without_rights = f"setpriv --bounding-set=-all {doctor} --passive || echo $?"
        self.assertEqual(self.with_driver_setting(1, f"{doctor} --passive; {without_rights}").splitlines(),
                         ["ok: driver 580.105.08, counters for root only; cannot tell if they are free",
                          "permission: counters for root only; cannot tell if they are free", "1"])

    def test_a_passive_check_leaves_the_gpu_alone(self):
        self.environment["FAULTY_RESULT"] = "35"
        self.write("gpu.log", "")
        self.assertRegex(self.run_tool("doctor", "--passive", *self.cupti), r"\A(?=.{,80}\n\Z)ok: .*; cannot tell")
        self.assertEqual(self.read("gpu.log"), "")
        self.environment["LD_LIBRARY_PATH"] = ""
        self.assertRegex(self.run_tool("doctor", "--passive", status=1), r"\A(?=.{,80}\n\Z)setup: no NVIDIA driver")

    def test_a_fix_names_the_folder_and_never_doctor(self):
        self.write("stub.c", 'extern "C" { int cuInit() { return 34; } int cuDriverGetVersion() { return 34; } }')
        self.shell("mkdir stubs && ${CXX:-c++} -x c++ -shared -fPIC stub.c -o stubs/libcuda.so.1")
        self.environment["LD_LIBRARY_PATH"] = str(self.folder / "stubs")
        for options in ([], ["--passive"]):
            [check] = [each for each in self.json_of("doctor", *options, status=1)["checks"] if each["status"] == "blocker"]
            self.assertEqual(check["rule"], "stub-driver")
            self.assertIn(str(self.folder / "stubs"), check["fixes"][0])
            self.assertNotIn("metric-bisect doctor", str(check))


class Bundle(WithGpu):
    def files_in(self, name):
        with tarfile.open(self.folder / name) as archive:
            return {os.path.basename(each.name): archive.extractfile(each).read() for each in archive}

    def ncu_report(self):
        self.use_stand_ins(kernels=["private_kernel"])
        self.run_tool("diagnose", *self.cupti, "--out", "private.json", "--", "ncu", "--metrics",
                      "dram__bytes.sum,nvlrx__bytes.sum", BUILD / "gpu-program", "private_kernel")

    def test_it_gives_the_same_verdict_with_no_gpu_and_holds_nothing_private(self):
        self.environment.update(MY_TOKEN="private-in-the-environment", SLURMD_NODENAME="private-host7")
        self.ncu_report()
        lines = ["private_user@private-host7:~$ ncu ./private_app --api-key private-key-1",
                 "==PROF== Connected to process 7 (/home/private_user/private_app)", "using private-key-1 on private-host7",
                 "got private-in-the-environment from https://me:private-password@example.com",
                 '==PROF== Profiling "private_add" - 0: 0%', "private_add took long", (CAPTURES / "ncu-busy.txt").read_text()]
        self.write("private/run.log", "\r\n".join(lines).encode("utf-16"))
        listing = self.run_tool("doctor", *self.cupti, "--bundle", "b.tar.gz", "private.json", "private")
        files = self.files_in("b.tar.gz")
        self.assertEqual(set(files), {"contents.txt", "doctor.json", "availability-image.bin", "report-1.json", "log-1.txt"})
        self.assertEqual(files["availability-image.bin"], H200_IMAGE.read_bytes())
        for name, content in files.items():
            self.assertIn(name, listing)
            self.assertNotRegex(content.decode("latin-1"), f"private|{self.folder}|{BUILD}", name)
        self.run_tool("doctor", *self.cupti, "--bundle", "b.tar.gz", "--no-redact", "private")
        self.assertRegex(self.files_in("b.tar.gz")["log-1.txt"], rb"private_app --api-key MASKED")

        self.run_tool("doctor", *self.cupti, "--bundle", "b.tar.gz", "private.json", "private")
        self.environment["LD_LIBRARY_PATH"] = ""
        self.assertEqual([log["verdict"] for log in self.json_of("explain", "b.tar.gz")["logs"]], ["ok", "bad-metric", "busy"])
        for theirs in ("b.tar.gz", "private.json"):
            report = self.json_of("diagnose", "--like", theirs)
            self.assertTrue(report["reproduced"])
            self.assertEqual([each["metrics"] for each in report["findings"]], [["nvlrx__bytes.sum"]])

    def test_no_name_survives_wherever_it_stands(self):
        chance = random.Random(1)
        shapes = ['"0","12","{}","{}.example","{}(float*)","1"', " GPU activities:  90.00%  1ms  1  1ms  1ms  1ms  {}(float*)",
                  "    100.0    1,000    1    1,000.0    0.0  {}(float *)",
                  "  {}(float*), 2023-Jan-01 10:00:00, Context 1, Stream 7",
                  "loaded {} from {}", "$ ncu -k {} -f true --nvtx-include {}/ ./{}", "[1/1] [====100%] {}.nsys-rep",
                  '==PROF== Profiling "add<{}::{}>" - 0: 0%....50%....100% - 1 pass', "==PROF== Report: {}.ncu-rep",
                  "==WARNING== See data/{}/{}.bin, 2001:db8::7, fe80::1ff:db8:4567:890a and http://{}.example/{}",
                  '"0","12","{}","{}","{}","Command line profiler metrics","sm__nonsense.sum","","n/a"',
                  '==12== Replaying kernel "{}(float*)" (1 of 2)...', "{}: ==ERROR== LaunchFailed",
                  "[{}:04242] Signal: Segmentation fault (11)", "process rank 0 with PID 42 on node {} exited",
                  "CalledProcessError: Command '['ncu', '--password', '{}']' returned non-zero exit status 1."]
        for number in range(20):
            lines = [shape.format(*(f"private{chance.randrange(10**6)}" for _ in range(4)))
                     for shape in chance.sample(shapes, 5)]
            lines.insert(chance.randrange(6), chance.choice(["", "==ERROR== LaunchFailed", "the peer refused us"]))
            self.write(f"logs/{number:02}", "\n".join(lines))
        self.run_tool("doctor", *self.cupti, "--bundle", "b.tar.gz", "logs")
        for name, content in self.files_in("b.tar.gz").items():
            self.assertNotRegex(content.decode("latin-1"), "private|:db8:", name)
        before, after = ([log["verdict"] for log in self.json_of("explain", each, status=1)["logs"]]
                         for each in ("logs", "b.tar.gz"))
        self.assertEqual(after[1:], before)

    def test_with_no_report_the_metrics_of_a_log_are_tried(self):
        self.run_tool("doctor", *self.cupti, "--bundle", "b.tar.gz", CAPTURES / "ncu-inaccessible-metric.txt")
        self.assertRegex(self.run_tool("diagnose", "--like", "b.tar.gz"), r"\AReproduced\.\s+Their log says that nvlrx__bytes")
        self.run_tool("doctor", *self.cupti, "--bundle", "b.tar.gz", CAPTURES / "ncu-text.txt")
        self.assertRegex(self.run_tool("diagnose", "--like", "b.tar.gz", "--metrics", "dram__bytes.sum"),
                         r"\ANot reproduced\.\s+They sent no report")

    def test_every_capture_keeps_its_verdict(self):
        self.run_tool("doctor", *self.cupti, "--bundle", "b.tar.gz", CAPTURES)
        before, after = ([log["verdict"] for log in self.json_of("explain", each)["logs"]] for each in (CAPTURES, "b.tar.gz"))
        self.assertEqual(after[1:], before)

    def test_nothing_of_the_users_is_replaced(self):
        self.write("mine.tar.gz", b"\x1f\x8b mine")
        self.refused("doctor", "--bundle", "mine.tar.gz", saying="--overwrite")
        self.refused("doctor", "--bundle", "b.tar.gz", "missing.log", saying="missing.log")
        self.refused("doctor", "ncu.log", saying="--bundle")

    def test_another_fault_is_never_offered_as_theirs(self):
        theirs = json.loads((FIXTURES / "reports/mended.json").read_text())
        text = self.run_tool("diagnose", "--like", FIXTURES / "reports/mended.json")
        self.assertRegex(" ".join(text.split()), r"\ANot reproduced. .*nvlrx__bytes.sum fails alone. It has no availability")
        self.assertNotRegex(text, "Conflict|Workaround")
        text = self.run_tool("diagnose", "--like", FIXTURES / "reports/mended.json", "--metrics", "dram__bytes.sum")
        self.assertIn("tried here leave theirs out", " ".join(text.split()))

        theirs["findings"] = [{"category": "permission", "rule": "counters-closed", "code": None, "cause": "Closed."}]
        self.write("closed.json", json.dumps(theirs))
        report = self.json_of("diagnose", "--like", "closed.json")
        self.assertEqual((report["reproduced"], report["verdict"], report.get("plan"), report["remedies"]),
                         (False, "metric-conflict", None, []))
        self.assertNotIn("fixes", report["findings"][0])

    def test_their_own_conflict_keeps_its_plan(self):
        self.run_tool("diagnose", *self.cupti, "--metrics", "dram__bytes.sum,pcie__read_bytes.sum", "--out", "r.json")
        self.assertRegex(self.run_tool("diagnose", "--like", "r.json"), r"(?s)\AReproduced\..*2 runs collect everything")
