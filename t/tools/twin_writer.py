"""Writes a file with a library that goes back to patch what it has written.

A seed always gives the same bytes.

usage: twin_writer.py zip|hdf5|sqlite SEED FILE [STEP]

With a STEP it lasts for some seconds, and at times tells twin_timed.py how long the open file is.
"""

import os
import random
import sys
import time


def write_zip(path, rng, blocks):
    import zipfile
    # By default the buffer, and so what the file has at a pause, depends on the file system.
    with open(path, "r+b" if os.path.exists(path) else "w+b", 4096) as file, \
            zipfile.ZipFile(file, "a") as archive:
        for name, block, pause in blocks:
            with archive.open(zipfile.ZipInfo(name), "w") as member:
                member.write(block)
                pause()
                member.write(block[:rng.randrange(100)])


def write_hdf5(path, rng, blocks):
    import h5py
    with h5py.File(path, "a") as file:
        if "frames" not in file:
            file.create_dataset("frames", (0,), "u1", maxshape=(None,), chunks=(1 << 14,),
                                track_times=False)
        frames = file["frames"]
        for name, block, pause in blocks:
            frames.resize((len(frames) + len(block),))
            frames[-len(block):] = memoryview(block)
            file.flush()
            pause()
            frames[rng.randrange(len(frames))] = rng.randrange(256)
            frames.attrs["last"] = int(name.split(".")[1])


def write_sqlite(path, rng, blocks):
    import sqlite3
    database = sqlite3.connect(path)
    database.execute(f"pragma journal_mode={rng.choice(['delete', 'wal'])}")
    database.execute("pragma synchronous=off")
    database.execute("create table if not exists t(name, visits, block)")
    for name, block, pause in blocks:
        with database:
            last = database.execute("insert into t values (?, 2, ?)", (name, block)).lastrowid
        database.execute("pragma wal_checkpoint")
        pause()
        with database:
            database.execute("update t set visits = visits + 1 where rowid = ?",
                             (rng.randint(1, last),))
    database.close()


def main(kind, seed, path, step=None):
    rng = random.Random(seed)
    count, wait = rng.choice([(120, 0.03), (30, 0.15), (20, 0.25), (12, 0.4)]) if step else (5, 0)

    def stop():
        with open("next", "w") as file:
            print(os.path.getsize(path), file=file)
        os.rename("next", "state")
        with open(os.environ["SIGNS"] + "/ask", "w") as ask:
            print(step, os.path.getsize(path), file=ask)
        with open(os.environ["SIGNS"] + "/answer") as answer:
            answer.readline()

    # About as long as a few round trips, so that some patches land while the file is on its way.
    def linger():
        time.sleep(wait if "STAGE_DIR" in os.environ else 0)

    # A patch of what has long been sent may bring the whole file again, which would hide a patch
    # that was missed on the way. So half of the writers stop only between blocks.
    def blocks():
        stops_inside = rng.random() < 0.5
        for number in range(count):
            size = (rng.choice([1, 1, 1, 5, 5, 5, 5, 70]) << 20 if step and number == 1
                    else rng.randrange(5000, 40000))
            stops = step and number in (2, count // 2)
            if stops and not stops_inside:
                stop()
            yield (f"{seed}.{number}", rng.randbytes(997) * (size // 997),
                   stop if stops and stops_inside else linger)

    {"zip": write_zip, "hdf5": write_hdf5, "sqlite": write_sqlite}[kind](path, rng, blocks())


if __name__ == "__main__":
    main(*sys.argv[1:])
