"""Runs a recipe's independent steps side by side, sharing --nj between them.

A step's start-up and bookkeeping use one core, so many short steps finish sooner this way than one after the other.
The commands are this program's arguments, each ended by ";".
"""

import os
import signal
import subprocess
import sys
from itertools import groupby

from jfakit.runner.process import available_cores


def run_together(commands: list[list[str]]) -> int:
    """The first that fails stops the others, which can resume later."""
    jobs = int(os.environ.get("JFAKIT_NJ") or available_cores())
    alone = os.environ.get("JFAKIT_CMD", "local") != "local" or os.environ.get("JFAKIT_DEVICE") == "cuda"
    width = 1 if alone else min(jobs, len(commands))
    environment = os.environ | {"JFAKIT_NJ": str(-(-jobs // max(width, 1)))}
    running: dict[int, subprocess.Popen[bytes]] = {}
    try:
        while commands or running:
            while commands and len(running) < width:
                process = subprocess.Popen(commands.pop(0), env=environment, close_fds=False)  # they hold the lock too
                running[process.pid] = process
            finished, status = os.wait()
            running.pop(finished).returncode = os.waitstatus_to_exitcode(status)
            if status:
                for process in running.values():
                    process.send_signal(signal.SIGTERM)
                return 1
    except KeyboardInterrupt:
        return 130
    finally:
        for process in running.values():
            process.wait()
    return 0


if __name__ == "__main__":
    sys.exit(run_together([list(words) for is_end, words in groupby(sys.argv[1:], ";".__eq__) if not is_end]))
