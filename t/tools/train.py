"""A stand-in for a trainer: train.py STEPS. It keeps its last two checkpoint directories.

Its log is cut back to the checkpoint at a restart, and it fails if the log does not reach that far.
"""

import hashlib
import os
import shutil
import sys
import time

os.makedirs("checkpoints", exist_ok=True)
saved = sorted(int(name[5:]) for name in os.listdir("checkpoints") if name.startswith("step-"))
step, weights, length = 0, "", 0
if saved:
    step = saved[-1]
    with open(f"checkpoints/step-{step}/weights") as model, \
            open(f"checkpoints/step-{step}/state") as state:
        weights, length = model.read(), int(state.read())
with open("train.log", "a") as log:
    assert log.tell() >= length, "the log is shorter than the checkpoint says"
    log.truncate(length)
    for step in range(step + 1, int(sys.argv[1]) + 1):
        time.sleep(0.03)
        weights = hashlib.sha256(weights.encode()).hexdigest()
        print(step, weights, file=log, flush=True)
        if step % 40:
            continue
        with open(f"sample-{step}", "w") as sample:
            sample.write(weights)
        writing = f"{os.environ['TMPDIR']}/step-{step}"
        os.makedirs(writing)
        for name, contents in ("weights", weights), ("state", str(os.path.getsize("train.log"))):
            with open(f"{writing}/{name}", "w") as file:
                file.write(contents)
        shutil.move(writing, f"checkpoints/step-{step}")
        saved.append(step)
        while len(saved) > 2:
            shutil.rmtree(f"checkpoints/step-{saved.pop(0)}")
with open("model", "w") as model:
    model.write(weights)
