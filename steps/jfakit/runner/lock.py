"""File locks that end with their process. As a program, locks its standard input for the shell that opened it."""

import fcntl
import sys


def wait_for_lock(descriptor: int, holder: str) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        print(f"waiting for {holder} to finish", file=sys.stderr)
        fcntl.flock(descriptor, fcntl.LOCK_EX)


if __name__ == "__main__":
    try:
        wait_for_lock(0, sys.argv[1])
    except KeyboardInterrupt:
        sys.exit(130)
