"""A broadcaster made of real ffmpeg processes, which stalls, restarts and changes its format as a seed decides."""

import math
import random
import signal
import subprocess
import threading
import time
from dataclasses import dataclass

ON_AIR_SECONDS = 8


@dataclass
class Run:
    """One ffmpeg process, from its start to its death."""

    fault: str  # what came before it
    epoch: float = math.inf  # when its first frame aired
    end: float = math.inf


def broadcast(seed, formats, output, stdout=None):
    """Sends one of the files in `formats` at a time. `output(number of the format)` gives ffmpeg's last arguments."""
    chance, runs, current = random.Random(seed), [], 0
    faults = chance.sample(["restart", "other format", "other format"], 3)
    stalled = chance.randrange(len(faults) + 1)
    unused = chance.sample(range(1, len(formats)), 2)
    for number, fault in enumerate(["start", *faults]):
        current = unused.pop() if fault == "other format" else current
        runs.append(run := Run(fault))
        command = ["ffmpeg", "-v", "quiet", "-progress", "pipe:2", "-stats_period", "0.1", "-re"]
        command += ["-i", formats[current], "-c", "copy", *output(current)]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.PIPE) as sender:
            try:
                threading.Thread(target=_follow_progress, args=(sender.stderr, run), daemon=True).start()
                time.sleep(ON_AIR_SECONDS / 2)
                if number == stalled:
                    sender.send_signal(signal.SIGSTOP)
                    time.sleep(chance.uniform(1, 4))
                    sender.send_signal(signal.SIGCONT)
                time.sleep(ON_AIR_SECONDS / 2 + chance.random())
                assert sender.poll() is None
            finally:
                sender.kill()
                run.end = time.time()
        if number < len(faults):
            time.sleep(chance.uniform(0, 5))
    return runs


def _follow_progress(lines, run):
    for line in lines:
        key, _, value = line.strip().partition(b"=")
        if key == b"out_time_us" and value.isdigit():
            run.epoch = min(run.epoch, time.time() - int(value) / 1e6)
