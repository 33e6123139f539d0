"""Runs random jobs that meet in one directory, staged and unstaged.

It compares what they print and leave.

usage: twin_company.py MEETINGS SEED DIRECTORY

The tasks of a meeting are all alive at once, and take turns in a fixed order, so there is one
right result.
"""

import collections
import concurrent.futures
import os
import random
import shlex
import shutil
import subprocess
import sys

from twin import describe, names_in, submit, wait_for_jobs

Meeting = collections.namedtuple("Meeting", "kind tasks holds turns")

# "large" and "git" are one job, in a directory that holds such a thing.
KINDS = ["array", "jobs", "nodes", "nodes with inputs", "scratch on each node", "large", "git"]
TASKS = {"array": 3, "large": 1, "git": 1}
GIT = dict(GIT_AUTHOR_DATE="@1000000000 +0000", GIT_COMMITTER_DATE="@1000000000 +0000",
           GIT_AUTHOR_NAME="a", GIT_COMMITTER_NAME="a",
           GIT_AUTHOR_EMAIL="a@example.invalid", GIT_COMMITTER_EMAIL="a@example.invalid")
PRELUDE = """exec >"$1.$2" 2>/dev/null; signs=$1 me=$2
await() {
  for ((i = 0; i < 3000; i++)); do [ ! -e "$signs.$1" ] || return 0; sleep 0.02; done; exit 9
}
touch "$signs.up$me"
"""


def python(source):
    return f"python3 -IS -c {shlex.quote(source)}"


def shared_line(rng, holds):
    n = rng.randrange(2)
    lines = [
        f"mkdir claim{n} && echo $me >claim{n}/owner",
        f"(set -C; echo $me >lock{n})",
        f"rm lock{n}",
        f"mv todo/{n} doing.$me.{n}",
        "n=$(<counter); echo $((n + 1)) >counter; echo $n",
        "echo trial $(wc -l <journal) of $me >>journal",
        "n=0; until mkdir version_$n; do n=$((n + 1)); done; echo $me >version_$n/settings",
        'sqlite3 study.db "create table if not exists t(x); '
        'insert into t values ($me); select count(*) from t"',
        "mkdir -p unfinished && echo $me >unfinished/shard$me",
        f"mv -T unfinished step{n} && ls step{n}",
    ]
    large = [
        f"mv -T results old{n}; mkdir results; echo new {n} >results/summary",
        f"echo {n} >part && " + python("import os; os.replace('part', 'results/model')"),
        python("import os; os.link('counter', 'results/counter')"),
        "rm -r results",
    ]
    # Through a program, so that only the repository shows it.
    git = [python(f"import os; os.system('{command}')") for command in [
        "git add counter journal todo && git commit -qm more", "git stash -q",
        "git status -s todo counter journal"]]
    return rng.choice(lines + 2 * {"large": large, "git": git, None: []}[holds])


def private_line(rng):
    n = rng.randrange(1000)
    return rng.choice([f"seq {n * 30} >own$me", f"echo {n} >>own$me",
                       f"mkdir -p out && cat todo/* >out/$me.{n % 2}",
                       "cksum counter results/summary", "rm own$me",
                       f"echo row {n} of $me >>journal"])


def random_meeting(seed, number):
    rng = random.Random(f"{seed}.{number}")
    kind = KINDS[number % len(KINDS)]
    tasks = TASKS.get(kind, 2)
    is_private = kind == "scratch on each node"
    holds = (kind if tasks == 1 else None if "node" in kind
             else rng.choice([None, None, "large", "git"]))
    turns = [(rng.randrange(tasks), private_line(rng) if is_private else shared_line(rng, holds))
             for _ in range(rng.randrange(8, 24))]
    return Meeting(kind, tasks, holds, turns)


def script_of(meeting):
    lines = ([PRELUDE] + [f"await up{task}" for task in range(meeting.tasks)]
             + ['touch "$signs.turn0"'])
    for turn, (task, line) in enumerate(meeting.turns):
        lines += [f"if [ $me = {task} ]; then await turn{turn}", line,
                  f'echo "{turn}: $?"; touch "$signs.turn{turn + 1}"; fi']
    return "\n".join(lines + [f"await turn{len(meeting.turns)}"])


def make_origin(path, holds):
    os.makedirs(path)
    more = {"large": "truncate -s 3G results/trajectory",
            "git": "git init -qb main; git add .; git commit -qm one"}
    subprocess.run(["sh", "-ec", "mkdir todo results; "
                    "echo 0 | tee counter journal todo/0 todo/1 >results/summary\n"
                    + more.get(holds, "")], cwd=path, check=True)


def run_staged(meeting, job, origin):
    sbatch = ["sbatch", "--parsable", "--hold", "-o", f"{origin}.said", "--open-mode=append"]
    run = f"bash {job} {origin}"
    ranks = f"srun sh -c '{run} $SLURM_PROCID'"
    submissions = {
        "array": [(["--stage", f"--array=0-{meeting.tasks - 1}"], f"{run} $SLURM_ARRAY_TASK_ID")],
        "nodes": [(["--stage", "-N2"], ranks)],
        "nodes with inputs": [(["--stage-in=todo", "--stage-chdir=no", "-N2"], ranks)],
        "scratch on each node": [(["--stage-in=.", "--stage-chdir=each", "-N2"], ranks)],
    }.get(meeting.kind, [(["--stage"], f"{run} {task}") for task in range(meeting.tasks)])
    jobs = [submit(sbatch + options, script, origin) for options, script in submissions]
    subprocess.run(["scontrol", "release", ",".join(jobs)], check=True)
    wait_for_jobs(jobs)


def outcome(meeting, origin):
    found = {name: describe(f"{origin}/{name}", origin) for name in names_in(origin)
             if not name.startswith(".git/")}
    for task in range(meeting.tasks):
        with open(f"{origin}.{task}") as printed:
            found[f"what task {task} printed"] = printed.read()
    if meeting.holds == "git":
        found["the history"] = subprocess.run(["git", "log", "--all", "--format=%H"],
                                              cwd=origin, capture_output=True).stdout
    return found


def faults_of(meeting, work):
    plain, staged, job = f"{work}/plain", f"{work}/staged", f"{work}/job"
    for origin in plain, staged:
        make_origin(origin, meeting.holds)
    with open(job, "w") as file:
        file.write(script_of(meeting))
    for task in [subprocess.Popen(["bash", job, plain, str(task)], cwd=plain)
                 for task in range(meeting.tasks)]:
        assert task.wait() == 0, "the unstaged tasks did not all get their turns"
    run_staged(meeting, job, staged)
    wanted, found = outcome(meeting, plain), outcome(meeting, staged)
    faults = [f"{name} is {found.get(name)}, not {wanted.get(name)}"
              for name in sorted(wanted.keys() | found.keys())
              if wanted.get(name) != found.get(name)]
    with open(f"{staged}.said") as file:
        said = file.read()
    if "stagehand: " not in said or "error" in said:
        faults.append("it had no scratch, or failed")
    shutil.rmtree(work)
    return faults + [said] if faults else []


def main(meetings, seed, directory):
    os.environ.update(GIT)
    ran, differed = collections.Counter(), collections.Counter()

    def attempt(number):
        meeting = random_meeting(seed, number)
        return number, meeting, faults_of(meeting, f"{directory}/meeting{number}")

    # Too few to fill the nodes, or the tasks of two could each wait for the other's processors.
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        for number, meeting, faults in pool.map(attempt, range(int(meetings))):
            ran[meeting.kind] += 1
            if faults:
                differed[meeting.kind] += 1
                print(f"--- meeting {number}: {meeting.kind}", *meeting.turns, "--", *faults,
                      sep="\n", flush=True)
    for kind in KINDS:
        print(f"{ran[kind]:6} meetings, of which {differed[kind]} differed: {kind}")
    return 1 if differed or not ran else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
