"""Runs random scripts that last, staged and unstaged, and compares what they print and leave.

usage: twin_timed.py SCRIPTS SEED DIRECTORY [SLOW_MOUNT ITS_DISK]

At each step a script asks this program, which sees the real directory, to wait for its files,
to write there, or to requeue it. The unstaged run goes first, and settles what each step waits for
or writes. Half of the scripts are staged from the slow mount.
"""

import collections
import concurrent.futures
import contextlib
import hashlib
import os
import random
import re
import shlex
import shutil
import stat
import subprocess
import sys
import threading
import time
import traceback

from twin import make_origin, names_in, random_line_in_place, submit

PROMISED = 15  # seconds for a change at one end to reach the other
EVERY = "--stage-every=1s"
# They need not reach the real directory as links, which another run or writer would notice.
HARD_LINKS = "ln .", "ln '"
WRITER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "twin_writer.py")
PRELUDE = f"""exec 2>/dev/null
ask() {{
  local condition end
  echo "$1" >"$SIGNS/ask"; IFS= read -r condition <"$SIGNS/answer"; end=$((SECONDS + {PROMISED}))
  until eval "$condition"; do
    ((SECONDS <= end)) || {{ echo "it never saw: $condition"; exit 9; }}; sleep 0.2
  done
}}"""

# What both ends do to one name, in this order.
CONFLICTS = [
    ("echo by-job >shared", "echo by-other >shared"),
    ("echo by-job >>shared", "echo by-other >shared"),
    ("echo by-job >shared", "echo by-other >>shared"),
    ("echo by-job >shared.next; mv shared.next shared", "echo by-other >shared"),
    ("echo by-job >shared.new", "echo by-other >shared.new"),
    ("echo by-job by-other >shared.new", "echo by-job by-other >shared.new"),
    ("mkdir shared.new; echo by-job >shared.new/job",
     "mkdir -p shared.new; echo by-other >shared.new/other"),
]


class Script:
    """Its lines, and the steps that they ask for: each a method of Outside, with an argument."""

    def __init__(self, seed, number):
        self.rng = random.Random(f"{seed}.timed.{number}")
        turn, index = divmod(number, len(KINDS))
        self.kind = list(KINDS)[index]
        self.is_slow = (turn + index) % 2 == 1
        # With none, it goes through "stagehand run".
        self.node = self.rng.choice(["n1", "n2", None])
        self.options, self.lines, self.steps, self.runs, self.set_up = (
            ["--stage"], [], [], 1, "true")
        KINDS[self.kind](self, self.rng)
        self.lines.append(f"exit {0 if self.kind == 'conflicts' else self.rng.choice([0, 0, 3])}")

    def step(self, action, argument=None):
        self.steps.append((action, argument))
        return len(self.steps) - 1

    def ask(self, action, argument=None):
        self.lines.append(f"ask {self.step(action, argument)}")

    def await_files(self):
        """A new file shows that the save or the mirror has come round since the last line."""
        self.lines.append(f"echo tick >tick{len(self.steps)}")
        self.ask("await_files")

    def work(self, avoid=("mmap",)):
        """A write through mmap may change no time, so it may go unnoticed until the job ends."""
        for _ in range(self.rng.randrange(2, 9)):
            line = (moving_line(self.rng) if self.rng.random() < 0.5
                    else random_line_in_place(self.rng, False))
            if not any(word in line for word in (*avoid, "$PWD.", "row ")):
                self.lines.append(line)


def moving_line(rng):
    names = rng.choice([["f1", "f2", "bin", "new", "d/f3"], ["d", "o", "n"],
                        ["f1", "d", "o", "d/e", "l1"]])
    one, other = rng.sample(names, 2)
    n = rng.randrange(1000)
    return rng.choice([
        f"mv -T {one} {other}",
        f"mv -T {one} spare && {{ mv -T {other} {one}; mv -T spare {other}; }}",
        f"mv -T {one} spare && {{ mv -T {other} {one}; mv -T spare {other}; }}",
        f"mv -T {one} {one}.old && echo {n} >{one}",
        f"mv -T {one} {one}.old && echo {n} >>{one}.old",
        f"[ -L {one} ] || chmod {rng.choice(['700', '750', '775'])} {one}",
        f"rm -r {one}",
        f"rm -r {one} && echo {n} >{one}",
        f"rm -r {one} && mkdir {one} && echo {n} >{one}/new",
    ])


def writing_line(rng):
    """Without --stage, a deletion or a rename would leave the old name for the next run."""
    one, other = rng.sample(["f1", "f2", "new", "d/f3", "d/new"], 2)
    n = rng.randrange(1000)
    return rng.choice([f"seq {n * 30} >{one}", f"echo {n} >>{one}", f"echo {n} >>{one}",
                       f"cp {one} {other}", f"mkdir -p n/m && echo {n} >>n/m/a", f"chmod 640 {one}",
                       f"cat {one} n/m/a | cksum"])


def plan_mirror(script, rng):
    for _ in range(rng.randrange(1, 4)):
        script.work()
        script.await_files()
    script.work(avoid=())


def plan_saves(script, rng):
    script.options += [EVERY] + rng.choice([[], [], ["--stage-checkpoint=f2,n"]])
    plan_mirror(script, rng)


def plan_requeues(script, rng):
    script.node, script.runs = script.node or "n1", rng.choice([2, 2, 3])
    script.options = rng.choice([["--stage"], ["--stage", EVERY], ["--stage", EVERY],
                                 ["--stage-in=."]])
    for run in range(script.runs):
        script.lines.append(f"if [ ${{SLURM_RESTART_COUNT:-0}} = {run} ]; then :")
        if EVERY in script.options and run == 0:
            script.work(avoid=("mmap", *HARD_LINKS))
            script.await_files()
        if "--stage" in script.options:
            script.work(avoid=HARD_LINKS)
        else:
            script.lines += [writing_line(rng) for _ in range(rng.randrange(2, 9))]
        if run < script.runs - 1:
            script.ask("requeue", rng.choice(["n1", "n2"]))
            script.lines.append("exit")
        script.lines.append("fi")


def plan_outside(script, rng):
    script.options += rng.choice([[], [EVERY]])
    # The second round leaves nothing of the job's on its way, so the other writer may touch any
    # older name.
    script.work(avoid=("mmap", *HARD_LINKS))
    script.await_files()
    script.await_files()
    for _ in range(rng.randrange(1, 3)):
        script.ask("write", rng.random())
    script.lines.append("find . -type f ! -path '*stagehand-*' -exec cksum {} + | sort | cksum")
    script.work(avoid=())


def plan_conflicts(script, rng):
    ours, theirs = rng.choice(CONFLICTS)
    script.set_up = "echo first >shared"
    script.work()
    script.lines.append(ours)
    script.ask("contend", theirs)
    # Either the mirror or the return meets it.
    script.lines.append(rng.choice(["true", '[ -z "$STAGE_DIR" ] || sleep 6']))
    script.work()


def plan_patches(script, rng):
    script.options = rng.choice([["--stage"], ["--stage", EVERY], ["--stage", EVERY],
                                 ["--stage-in=.", "--stage-checkpoint=state", EVERY]])
    write = f"python3 -B {WRITER} {script.kind}"
    script.set_up = rng.choice(["true", f"{write} 0 data"])
    script.lines.append(f"{write} {rng.randrange(1, 10**6)} data {script.step('await_size')} "
                        "2>&1 || echo failed")
    script.lines.append(rng.choice(["true", "chmod 600 data",
                                    "mv data d/data" if "--stage" in script.options else "true"]))


KINDS = {"timed saves": plan_saves, "mirror": plan_mirror, "requeues": plan_requeues,
         "outside writer": plan_outside, "conflicts": plan_conflicts, "zip": plan_patches,
         "hdf5": plan_patches, "sqlite": plan_patches}


def describe(path, origin):
    info = os.lstat(path)
    if stat.S_ISLNK(info.st_mode):
        return "link", os.path.normpath(os.readlink(path)).replace(origin, "ORIGIN")
    if stat.S_ISDIR(info.st_mode):
        return "directory", oct(stat.S_IMODE(info.st_mode))
    with open(path, "rb") as file:
        contents = file.read()
    return ("file", oct(stat.S_IMODE(info.st_mode)), len(contents), contents[:20],
            hashlib.md5(contents).hexdigest())


def tree_of(disk, origin):
    return {name: describe(f"{disk}/{name}", origin) for name in names_in(disk)}


def wait_until(condition, seconds):
    deadline = time.time() + seconds
    while not condition():
        if time.time() > deadline:
            return False
        time.sleep(0.2)
    return True


def slurm(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


class Outside:
    """Takes a script's steps in the real directory.

    A step may give the script a condition to wait for.
    """

    def __init__(self, script, origin, disk, settled):
        self.script, self.origin, self.disk, self.settled = script, origin, disk, settled
        self.faults, self.job, self.has_conflict, self.was_sent_open = [], None, False, False

    def await_files(self, step, _):
        if step not in self.settled:
            self.settled[step] = {name: it for name, it in tree_of(self.disk, self.origin).items()
                                  if it[0] == "file"}

        def has_arrived(name):
            with contextlib.suppress(OSError):
                return describe(f"{self.disk}/{name}", self.origin) == self.settled[step][name]

        if not self.faults and not wait_until(lambda: all(map(has_arrived, self.settled[step])),
                                              PROMISED):
            late = [name for name in self.settled[step] if not has_arrived(name)]
            self.faults.append(f"at step {step}, these had not arrived after {PROMISED} s: {late}")

    def await_size(self, step, _, size):
        def has_arrived():
            with contextlib.suppress(OSError):
                return os.path.getsize(f"{self.disk}/data") >= int(size)

        # Only a save has to send a file that is open.
        is_due = EVERY in self.script.options
        if wait_until(has_arrived, 4 * PROMISED if is_due else 4):
            self.was_sent_open = True
        elif is_due:
            self.faults.append(f"no save sent the first {size} bytes")

    def write(self, step, seed):
        if step not in self.settled:
            rng = random.Random(seed)
            files = sorted(name for name, it in tree_of(self.disk, self.origin).items()
                           if it[0] == "file")
            files.remove("tick1")
            self.settled[step] = [
                outside_change(rng, name, f"other{step}.{index}")
                for index, name in enumerate(rng.sample(files, min(3, len(files))))]
        commands, conditions = zip(*self.settled[step])
        subprocess.run("; ".join(commands), shell=True, cwd=self.origin)
        return " && ".join(conditions)

    def contend(self, step, command):
        # If the job's version is there already, this is an ordinary edit of it.
        self.has_conflict = subprocess.run("grep -rqs by-job shared shared.new", shell=True,
                                           cwd=self.disk).returncode != 0
        subprocess.run(command, shell=True, cwd=self.origin, check=True)

    def requeue(self, step, node):
        """slurmd refuses a run that starts in the second in which the last one ended."""
        if not self.job:
            return
        slurm("scontrol", "requeuehold", self.job)
        assert wait_until(lambda: slurm("squeue", "-hj", self.job, "-o", "%T") == "PENDING", 120), \
            "it was not requeued"
        slurm("scontrol", "update", f"JobId={self.job}", f"ReqNodeList={node}", "StartTime=now+2")
        slurm("scontrol", "release", self.job)

    @contextlib.contextmanager
    def serving(self, signs):
        os.mkdir(signs)
        for end in "ask", "answer":
            os.mkfifo(f"{signs}/{end}")
        with open(f"{signs}/ask", "rb+", 0) as ask, open(f"{signs}/answer", "rb+", 0) as answer:
            def serve():
                for request in iter(ask.readline, b"\n"):
                    step, *more = map(int, request.split())
                    action, argument = self.script.steps[step]
                    condition = None
                    try:
                        condition = getattr(self, action)(step, argument, *more)
                    except (AssertionError, OSError, subprocess.SubprocessError) as error:
                        self.faults.append(f"step {step} failed: {error}")
                    # A run that was requeued would leave its answer to the next.
                    if action != "requeue" or not self.job:
                        answer.write(f"{condition or 'true'}\n".encode())
            thread = threading.Thread(target=serve)
            thread.start()
            try:
                yield dict(os.environ, SIGNS=signs)
            finally:
                ask.write(b"\n")
                thread.join()


def outside_change(rng, name, word):
    """A command, and the condition by which the job sees it."""
    file, beside = shlex.quote(f"./{name}"), shlex.quote(f"./{os.path.dirname(name)}/{word}")
    return rng.choice([
        (f"echo {word} >{file}", f"grep -qsa {word} {file}"),
        (f"echo {word} >>{file}", f"grep -qsa {word} {file}"),
        (f"echo {word} >../next && mv ../next {file}", f"grep -qsa {word} {file}"),
        (f"echo {word} >{beside}", f"grep -qs {word} {beside}"),
        (f"mkdir {beside} && echo {word} >{beside}/new", f"grep -qs {word} {beside}/new"),
        (f"rm {file}", f"[ ! -e {file} ]"),
        (f"rm {file}", f"[ ! -e {file} ]"),
    ])


def run_unstaged(script, text, outside, work):
    printed = b""
    os.mkdir(f"{work}/tmp")
    with outside.serving(f"{work}/plain.signs") as variables:
        for run in range(script.runs):
            variables.update(TMPDIR=f"{work}/tmp", SLURM_RESTART_COUNT=str(run))
            done = subprocess.run(["bash", "-c", text], cwd=outside.origin, env=variables,
                                  capture_output=True, timeout=300)
            printed += done.stdout
    return printed, done.returncode


def run_staged(script, text, outside, work):
    with outside.serving(f"{work}/staged.signs") as variables:
        if not script.node:
            command = ["stagehand", "run", *script.options, "--", "bash", "-c", text]
            done = subprocess.run(command, cwd=outside.origin, env=variables,
                                  capture_output=True, timeout=300)
            return done.stdout, done.returncode, done.stderr
        command = ["env", f"SIGNS={variables['SIGNS']}", "sbatch", "--parsable", "--hold",
                   "-w", script.node, "-o", f"{work}/out", "-e", f"{work}/said",
                   "--open-mode=append", *script.options]
        outside.job = submit(command, text, outside.origin)
        slurm("scontrol", "release", outside.job)
        if not wait_until(lambda: time.sleep(0.8) or not slurm("squeue", "-hj", outside.job), 300):
            outside.faults.append("it did not end")
            slurm("scancel", outside.job)
    status = re.search(r" ExitCode=(\d+)", slurm("scontrol", "-o", "show", "job", outside.job))[1]
    with open(f"{work}/out", "rb") as printed, open(f"{work}/said", "rb") as said:
        return printed.read(), int(status), said.read()


def versions_are_kept(disk, found):
    holders = collections.defaultdict(set)
    for name in found:
        if "shared" in name and found[name][0] == "file":
            with open(f"{disk}/{name}") as file:
                for word in file.read().split():
                    holders[word].add(name)
    return any(ours != theirs for ours in holders["by-job"] for theirs in holders["by-other"])


def compare(script, work, outside):
    plain, settled = f"{work}/plain", outside.settled
    make_origin(plain, 0, True)
    subprocess.run(script.set_up, shell=True, cwd=plain, check=True)
    shutil.copytree(plain, outside.disk, symlinks=True)
    text = "\n".join([PRELUDE, *script.lines])
    reference = Outside(script, plain, plain, settled)
    wanted_printed, wanted_status = run_unstaged(script, text, reference, work)
    assert not reference.faults and wanted_status in (0, 3) and b"failed" not in wanted_printed, \
        (text, wanted_printed)
    printed, status, said = run_staged(script, text, outside, work)
    wanted, found = tree_of(plain, plain), tree_of(outside.disk, outside.origin)

    faults, ignored = outside.faults, []
    if outside.has_conflict:
        wanted_status = 74
        ignored.append("shared")
        faults += ([] if versions_are_kept(outside.disk, found)
                   else ["a version of the shared name is lost"])
    if any("checkpoint" in option for option in script.options):
        ignored.append(r"^\.stagehand-saved-|^previous-")
    faults += [] if printed == wanted_printed else [f"it printed {printed}, not {wanted_printed}"]
    faults += [] if status == wanted_status else [f"it exited with {status}, not {wanted_status}"]
    if said.count(b" in place in " if "--stage" in script.options
                  else b"stagehand: staged ") != script.runs:
        faults.append(f"it was not staged {script.runs} times")
    faults += [f"{name} is {found.get(name)}, not {wanted.get(name)}"
               for name in sorted(wanted.keys() | found.keys())
               if wanted.get(name) != found.get(name)
               and not any(re.search(pattern, name) for pattern in ignored)]
    if faults:
        writes = [command for step, it in settled.items()
                  if script.steps[step][0] == "write" for command, _ in it]
        faults += [f"outside: {command}" for command in writes] + [said.decode(errors="replace")]
    return faults


def main(scripts, seed, directory, slow_mount=None, slow_disk=None):
    def attempt(number):
        script, name = Script(seed, number), f"timed{number}"
        script.is_slow &= bool(slow_mount)
        work = f"{directory}/{name}"
        mount, disk = ((f"{slow_mount}/{name}", f"{slow_disk}/{name}") if script.is_slow
                       else (work, work))
        for path in {work, disk}:
            os.mkdir(path)
        outside = Outside(script, f"{mount}/staged", f"{disk}/staged", {})
        try:
            faults = compare(script, work, outside)
        except (AssertionError, OSError, subprocess.SubprocessError):
            faults = [traceback.format_exc()]
        for path in {work, disk}:
            shutil.rmtree(path, ignore_errors=True)
        if faults:
            print("\n".join([f"--- timed script {number}: {script.kind}, "
                             f"{' '.join(script.options)}, node={script.node}, "
                             f"slow={script.is_slow}", f"# first: {script.set_up}",
                             f"# steps: {script.steps}", *script.lines, "--", *faults]), flush=True)
        return script.kind, dict(ran=True, slow=script.is_slow, differed=bool(faults),
                                 met=outside.has_conflict, open=outside.was_sent_open)

    # They mostly wait.
    with concurrent.futures.ThreadPoolExecutor(16) as pool:
        results = list(pool.map(attempt, range(int(scripts))))

    def count(key, kind=None):
        return sum(marks[key] for its_kind, marks in results if kind in (None, its_kind))

    for kind in KINDS:
        print(f"{count('ran', kind):6} timed scripts, {count('slow', kind)} of them at 20 ms, "
              f"of which {count('differed', kind)} differed: {kind}")
    kinds = ", ".join(f"{count('ran', kind)} {kind}" for kind in KINDS)
    print(f"{len(results)} timed scripts ({kinds}; "
          f"{count('slow')} at 20 ms; {count('open')} sent a file while it was open; "
          f"{count('met')} met on one name): {count('differed')} differed")
    return 1 if count("differed") or not results else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
