"""Runs random scripts staged and unstaged, and compares what they print and leave.

usage: twin.py JOBS SEED DIRECTORY

It runs as a user of a cluster. Most scripts go through "stagehand run", and every tenth through
sbatch. A failure is shrunk to a short script.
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

# Every difference from an unstaged job: the ways to stage that have it, and what it is. The scripts
# meet only some. t/8030-manual.t holds this table and that of stagehand-spank(8) together.
DIFFERENCES = {
    "snapshot": (
        "data in",
        "The job sees its inputs as they were at its start.",
    ),
    "delay": (
        "stage",
        "Changes pass between the copy and the real directory with a delay of seconds.",
    ),
    "layer": (
        "data",
        "Writes and deletions below cached data may arrive only when the job ends.",
    ),
    "late": (
        "in",
        "Results arrive when the job ends, or at a save.",
    ),
    "locks": (
        "data stage in",
        "A lock in a copy excludes no other job or node.",
    ),
    "conflict": (
        "data stage in",
        "If the job and someone else write one name, both versions stay, unless their lines are"
        " merged.",
    ),
    "edge": (
        "data stage in",
        "A rename or hard link across the edge of a copy fails, so mv copies instead.",
    ),
    "mounted": (
        "data stage",
        "The top of a copy, and what stays real inside it, cannot be renamed or removed.",
    ),
    "directory": (
        "data",
        "Renaming a directory of the data fails, so mv copies instead.",
    ),
    "read-only": (
        "data",
        "Unused parts of an environment are read-only. So is data on a node without overlays, "
        "and sealed data whose top you cannot write.",
    ),
    "acl": (
        "data",
        "The copy has no ACLs.",
    ),
    "setuid": (
        "data stage",
        "The copy honours no setuid bit.",
    ),
    "ssh": (
        "data stage",
        "A shell from ssh sees the real files.",
    ),
    "temporary": (
        "data stage in",
        "TMPDIR is private, and is deleted.",
    ),
    "ending": (
        "data stage in",
        "Processes that the job leaves running are killed before its results return. Copying "
        "counts against its time.",
    ),
    "owner": (
        "data stage in",
        "A copy belongs to you. Extended attributes are copied in neither direction.",
    ),
    "time": (
        "data stage in",
        "A file that the job changes behind its old size and time may get a new time.",
    ),
    "unlinked": (
        "data stage in",
        "A replaced file is no longer a hard link to its other names.",
    ),
    "remade": (
        "stage in",
        "A file that the job removes and makes again keeps its group and ACL.",
    ),
    "saved": (
        "stage in",
        "A job with checkpoints leaves .stagehand-saved-KEY, and in case of doubt "
        "previous-JOBID.",
    ),
    "absent": (
        "in",
        "Scratch has only the inputs, and no sockets, FIFOs or devices.",
    ),
    "path": (
        "in",
        "The working directory has another path, so ../ does not lead beside the origin.",
    ),
    "deleted": (
        "in",
        "A file that the job deletes or renames stays in the origin, unless it is an old "
        "checkpoint.",
    ),
    "replaced": (
        "in",
        "A file that the job overwrites, and that no option staged, is kept in replaced-JOBID.",
    ),
    "contents": (
        "in",
        "A link to something that does not return becomes a copy of it.",
    ),
    "repeated": (
        "in",
        "Equal lines that two jobs append are kept once, unless the script appends with >>.",
    ),
    "unnamed": (
        "in",
        "With --stage-out, only what it names returns. What --stage-exclude names never does.",
    ),
}

FILES = [
    "f1",
    "f2",
    "bin",
    "d/f3",
    "new",
    "d/new",
    "d/e/new",
    "n/a",
    "two words",
    "-n",
    "caf\u00e9",
    "t\tab",
]
LINKS = ["l1", "l2", "d/l3"]
OPTIONS = [
    ["--stage-in=."],
    ["--stage-chdir=yes"],
    ["--stage-in=f1,d"],
    ["--stage-in=.", "--stage-out=*"],
    ["--stage-in=.", "--stage-out=d"],
    ["--stage-in=.", "--stage-checkpoint=f2,n"],
]
IN_PLACE = [
    ["--stage"],
    ["--stage"],
    ["--stage", "--stage-exclude=x"],
    ["--stage", "--stage-checkpoint=f2,n"],
]
ENDINGS = ["exit 0", "exit 0", "exit 3", "kill -KILL $$"]
SLURM_ENDINGS = ENDINGS + [
    '[ -z "$SLURM_JOB_ID" ] || { scancel $SLURM_JOB_ID; exec sleep 60; }',
    '[ -z "$STAGE_DIR" ] || kill -KILL $PPID',
]
MMAP = (
    "import mmap, sys; f = open(sys.argv[1], 'r+b'); m = mmap.mmap(f.fileno(), 0); "
    "m[0]; m[:1] = b'#'"
)
PUT = '[ -z "$STAGE_DIR" ] || stagehand put'
ROW = "echo row $SLURM_ARRAY_TASK_ID >>"

Case = collections.namedtuple("Case", "options lines ending rights slurm tasks")


def random_line(rng):
    a, b = (shlex.quote("./" + name) for name in rng.sample(FILES, 2))
    link, n = rng.choice(LINKS), rng.randrange(1000)
    up = "../" if "/" in link else ""
    return rng.choice(
        [
            f"echo {n} >{a}",
            f"seq {n * 30} >{a}",
            f"echo {n} >>{a}",
            f"echo {n} >>{a}",
            f"printf {n} >>{a}",
            f"echo {n} >>{link}",
            f"printf X | dd of={a} bs=1 seek={n % 9} conv=notrunc",
            f"truncate -s {n % 7} {a}",
            f"truncate -s {n}K {a}",
            f'touch -r {a} "$TMPDIR/t" && printf {n % 10} | dd of={a} conv=notrunc'
            f' && touch -r "$TMPDIR/t" {a}',
            f"python3 -IS -c {shlex.quote(MMAP)} {a}",
            f"cp {a} {b}",
            f"mv {a} {b}",
            f"rm {a}",
            f"rm -r {rng.choice(['n', 'd/e'])}",
            f"mkdir -p {rng.choice(['n', 'n/m', 'd/e'])}",
            f"ln {a} {b}",
            f"ln -sfn {up}{a} {link}",
            f'ln -sfn "$PWD"/{a} {link}',
            f'echo {n} >"$TMPDIR/{n}" && ln -sfn "$TMPDIR/{n}" {link}',
            f'mkdir -p "$TMPDIR/k" && echo {n} >"$TMPDIR/k/x" && ln -sfn "$TMPDIR/k" d/k',
            f"chmod {rng.choice(['600', '640', '755', '664'])} {a}",
            f"chmod {rng.choice(['700', '750', '775'])} {rng.choice(['d', 'n', 'd/e'])}",
            f"chgrp lab {a}",
            f"setfacl -m u:bob:{rng.choice(['r', 'rw'])} {a}",
            f"seq {n * 10} >>{a} & echo {n} >./other; wait",
            f"cat {a} | cksum",
            f"cat {link} | cksum",
            PUT,
        ]
    )


def random_line_in_place(rng, has_groups):
    """With --stage, a job may also move directories, use any path, and meet a second writer."""
    a, n = shlex.quote("./" + rng.choice(FILES)), rng.randrange(1000)
    first, second = rng.sample(["d", "n", "m", "d/e", "f1", "l1"], 2)
    line = rng.choice(
        [
            f"mv -T {first} {second}",
            f"mv -T {first} {second}",
            f"mv -T {first} {second} && ln -s {second} {first}",
            f"mv -T {first} away && {{ {PUT}; mv -T away {first}; }}",
            f"rm {first} && mkdir {first} && echo {n} >{first}/new",
            f"rm -r d/e && echo {n} >d/e",
            f'echo {n} >>"$PWD"/{a}',
            f'cat "../${{PWD##*/}}"/{a} >>"$PWD.neighbour"',
            f"echo {n} >>d/x/f4",
            f"echo {n} >>run.log",
            f"echo {n} >new.log",
            f"echo row {n} >>o/rows",
            f'echo "echo row other {n} >>o/others; echo {n} >o/own; echo {n} >o/new{n % 2}"'
            ' >"$PWD.ask"; read -r <"$PWD.done"',
            'find . -name o -prune -o -type l -printf "%p l\\n" -o -printf "%p %y %m\\n"'
            ' | grep -v -e stagehand- -e " d " | sort | cksum',
        ]
        + [random_line(rng) for _ in range(14)]
    )
    # Nothing could look into a directory with the mode of a file.
    line = re.sub(r"^chmod 6.. (.*)", r"[ -d \1 ] || \g<0>", line)
    # A user namespace knows no other user or group.
    is_possible = has_groups or not line.startswith(("chgrp", "setfacl"))
    return (
        line
        if is_possible and "$TMPDIR/k" not in line and "ln -sfn \"$TMPDIR" not in line
        else "true"
    )


def random_case(seed, number):
    rng = random.Random(f"{seed}.{number}")
    slurm = number % 10 == 0
    if slurm and rng.random() < 0.25:
        shared = ["f1", "d/f3", "new"]
        lines = [
            rng.choice([ROW + rng.choice(shared), "seq 9 >out.$SLURM_ARRAY_TASK_ID", PUT])
            for _ in range(6)
        ]
        return Case(
            rng.choice(OPTIONS[:3]), lines, rng.choice(SLURM_ENDINGS[:4]), rng.randrange(4), True, 4
        )
    in_place = rng.random() < 0.5
    lines = [
        random_line_in_place(rng, slurm) if in_place else random_line(rng)
        for _ in range(rng.randrange(1, 16))
    ]
    ending = rng.choice(SLURM_ENDINGS if slurm else ENDINGS)
    # What a signal leaves of a checkpoint is in doubt, which t/5000-checkpoints.t covers.
    choices = IN_PLACE if in_place else OPTIONS
    options = rng.choice(choices if ending.startswith("exit") else choices[:-1])
    # What shows through is a mount, which cannot be removed.
    if options == IN_PLACE[2]:
        lines = [line for line in lines if not line.startswith("rm -r")]
        # A script that is seen to move it would run unstaged.
        lines = [
            line.replace("mv -T", "$(echo mv) -T").replace("rm d ", "$(echo rm) d ")
            for line in lines
        ]
    return Case(options, lines, ending, rng.randrange(4), slurm, 0)


def make_origin(path, rights, in_place):
    os.makedirs(path)
    if rights == 1:
        subprocess.run(
            "chgrp lab . && chmod g+s . && setfacl -dm u:bob:rwX,o::- .",
            shell=True,
            cwd=path,
            check=True,
        )
    os.makedirs(f"{path}/d/e")
    for name, contents in [
        ("f1", b"one\n"),
        ("f2", b"two\n" * 2000),
        ("bin", bytes(range(256))),
        ("d/f3", b"three\n"),
    ]:
        with open(f"{path}/{name}", "wb") as file:
            file.write(contents)
    os.symlink("f1", f"{path}/l1")
    if in_place:
        subprocess.run(
            "mkdir o d/x && echo 0 | tee o/rows o/own d/x/f4 >run.log",
            shell=True,
            cwd=path,
            check=True,
        )
    if rights == 2:
        subprocess.run(
            "chmod 600 f2 && setfacl -m g:lab:r f2 && chgrp lab f1 f2",
            shell=True,
            cwd=path,
            check=True,
        )


def describe(path, origin, follow=False):
    """Its kind and contents, and its rights."""
    info = os.stat(path) if follow else os.lstat(path)
    if stat.S_ISLNK(info.st_mode):
        return ("link", os.path.normpath(os.readlink(path)).replace(origin, "ORIGIN")), None
    acl = [os.getxattr(path, name).hex() for name in sorted(os.listxattr(path)) if "acl" in name]
    rights = (oct(stat.S_IMODE(info.st_mode)), info.st_gid, acl)
    if stat.S_ISDIR(info.st_mode):
        return ("directory",), rights
    with open(path, "rb") as file:
        contents = file.read(1 << 24)  # a larger one is all holes
    if b"row " in contents:
        contents = b"".join(sorted(contents.splitlines(True)))
    return ("file", info.st_size, contents[:20], hashlib.md5(contents).hexdigest()), rights


def names_in(origin):
    return {
        os.path.relpath(f"{top}/{name}", origin)
        for top, dirs, files in os.walk(origin)
        for name in dirs + files
    }


@contextlib.contextmanager
def second_writer(origin):
    """Runs in the real directory each command that the job sends it."""
    for end in "ask", "done":
        os.mkfifo(f"{origin}.{end}")
    with open(f"{origin}.ask", "rb+", 0) as ask, open(f"{origin}.done", "rb+", 0) as done:

        def serve():
            for command in iter(ask.readline, b"\n"):
                subprocess.run(command, shell=True, cwd=origin)
                done.write(b"\n")

        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield
        finally:
            ask.write(b"\n")
            thread.join()


def run_unstaged(case, script, origin, temporary):
    printed = b""
    for task in range(1, case.tasks + 1) or [0]:
        variables = dict(os.environ, TMPDIR=temporary, SLURM_ARRAY_TASK_ID=str(task))
        done = subprocess.run(
            ["bash", "-c", script], cwd=origin, env=variables, capture_output=True
        )
        printed += done.stdout
    return printed, done.returncode


def submit(command, script, origin):
    script = f"#!/bin/bash\n{script}"
    return subprocess.run(
        command, cwd=origin, input=script, text=True, capture_output=True, check=True
    ).stdout.strip()


def wait_for_jobs(jobs):
    deadline = time.time() + 120
    while subprocess.run(
        ["squeue", "-hj", ",".join(jobs)], stdout=subprocess.PIPE, check=True
    ).stdout:
        assert time.time() < deadline, "the job did not end"
        time.sleep(0.1)


def run_staged(case, script, origin, work):
    if not case.slurm:
        command = ["stagehand", "run", *case.options, "--", "bash", "-c", script]
        done = subprocess.run(command, cwd=origin, capture_output=True, timeout=120)
        return done.stdout, done.returncode, done.stderr
    command = [
        "sbatch",
        "--parsable",
        "-o",
        f"{work}/out",
        "-e",
        f"{work}/said",
        "--open-mode=append",
        *case.options,
    ]
    command += [f"--array=1-{case.tasks}"] if case.tasks else []
    wait_for_jobs([submit(command, script, origin)])
    with open(f"{work}/out", "rb") as printed, open(f"{work}/said", "rb") as said:
        return printed.read(), None, said.read()


def has_name(file, path):
    try:
        return os.fstat(file).st_nlink and os.path.samestat(os.fstat(file), os.lstat(path))
    except (FileNotFoundError, NotADirectoryError):
        return False


def compare(case, work, seen):
    """The differences that are not intended. Those that are go into `seen`."""
    plain, staged, temporary = f"{work}/plain", f"{work}/staged", f"{work}/tmp"
    os.makedirs(temporary)
    in_place = "--stage" in case.options
    for origin in plain, staged:
        make_origin(origin, case.rights, in_place)
        open(f"{origin}.neighbour", "w").close()
    before = {name: describe(f"{staged}/{name}", staged) for name in names_in(staged)}
    # While it is open, no other file gets its inode.
    first = {name: os.open(f"{plain}/{name}", os.O_PATH | os.O_NOFOLLOW) for name in before}
    script = "\n".join(["exec 2>/dev/null", *case.lines, case.ending])
    with second_writer(plain), second_writer(staged):
        wanted, wanted_status = run_unstaged(case, script, plain, temporary)
        printed, status, said = run_staged(case, script, staged, work)
    kept = {name for name, file in first.items() if has_name(file, f"{plain}/{name}")}
    for file in first.values():
        os.close(file)

    faults = [] if printed == wanted else [f"it printed {printed}, not {wanted}"]
    if status not in (None, wanted_status):
        faults.append(f"it exited with {status}, not {wanted_status}")
    if in_place and b" in place in " not in said:
        faults.append("it ran unstaged")
    if describe(f"{plain}.neighbour", plain) != describe(f"{staged}.neighbour", staged):
        faults.append("the neighbour differs")
    was_saved = any(PUT in line for line in case.lines)
    removes = any(line.startswith(("rm ", "mv ")) for line in case.lines)
    only_d = "--stage-out=d" in case.options
    copies = []
    for name in sorted(names_in(plain) | names_in(staged)):
        theirs, ours = f"{plain}/{name}", f"{staged}/{name}"
        found = describe(ours, staged) if os.path.lexists(ours) else None
        if name.startswith("replaced-") and not in_place:
            seen["replaced"] += 1
            continue
        if (
            name.startswith((".stagehand-saved-", "previous-"))
            and "--stage-checkpoint=f2,n" in case.options
        ):
            seen["saved"] += 1
            continue
        if only_d and name.split("/")[0] != "d":
            seen["unnamed"] += 1
            faults += [] if found == before.get(name) else [f"{name} was not to return"]
            continue
        if not os.path.lexists(theirs) and in_place:
            faults.append(f"{name} is extra: {found}")
            continue
        if not os.path.lexists(theirs):
            seen["deleted"] += 1
            faults += (
                [] if was_saved or found == before.get(name) else [f"{name} is extra: {found}"]
            )
            continue
        expected = describe(theirs, plain)
        if expected[0][0] == "link" and os.path.exists(theirs) and found and not in_place:
            below = os.path.relpath(os.path.realpath(theirs), plain)
            if found[0][0] != "link" and (
                below.startswith("..") or only_d and not below.startswith("d/")
            ):
                seen["contents"] += 1
                copies.append(name)
            if name in copies or not os.path.exists(ours) or found == expected:
                through = describe(ours, staged, True)[0] if os.path.exists(ours) else "nothing"
                faults += (
                    []
                    if through == describe(theirs, plain, True)[0]
                    else [f"{name} leads to {through}"]
                )
                continue
        if found and found[0] == expected[0] and found != expected:
            if name not in kept and (name in before or was_saved and removes):
                seen["remade"] += 1
                continue
            if any(name.startswith(copy + "/") for copy in copies):
                continue
        if found != expected:
            faults.append(f"{name} is {found}, not {expected}")
        elif expected[0][0] == "file" and os.stat(theirs).st_nlink != os.stat(ours).st_nlink:
            seen["unlinked"] += 1
            faults += [] if name in before or was_saved or only_d else [f"{name} has other links"]
    way = "stage" if in_place else "in"
    for key in seen:
        if way not in DIFFERENCES[key][0].split():
            faults.append(f"the table does not allow this here: {DIFFERENCES[key][1]}")
    return faults + [said.decode(errors="replace")] if faults else []


def judge(case, work, seen):
    try:
        return compare(case, work, seen)
    finally:
        shutil.rmtree(work)


def shrink(case, work):
    for index in reversed(range(len(case.lines))):
        shorter = case._replace(lines=case.lines[:index] + case.lines[index + 1:])
        case = shorter if judge(shorter, work, collections.Counter()) else case
    return case


def main(jobs, seed, directory):
    def attempt(number):
        case, work, seen = random_case(seed, number), f"{directory}/{number}", collections.Counter()
        faults = judge(case, work, seen)
        if faults:
            case = shrink(case, work)
            faults = judge(case, work, collections.Counter()) or faults
            print(
                f"--- script {number}: {case._replace(lines='...')}",
                *case.lines,
                "--",
                *faults,
                sep="\n",
                flush=True,
            )
        return case, bool(faults), seen

    with concurrent.futures.ThreadPoolExecutor(2 * os.cpu_count()) as pool:
        results = list(pool.map(attempt, range(int(jobs))))
    failures = sum(failed for _, failed, _ in results)
    met = collections.Counter(key for _, _, seen in results for key in seen)
    for key, count in met.items():
        print(f"{count:6} scripts: {DIFFERENCES[key][1]}")
    print(
        f"{len(results)} scripts "
        f"({sum('--stage' in case.options for case, _, _ in results)} with --stage; "
        f"{sum(case.slurm for case, _, _ in results)} through sbatch, "
        f"{sum(case.tasks > 0 for case, _, _ in results)} of them arrays): {failures} differed"
    )
    return 1 if failures or not results else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
