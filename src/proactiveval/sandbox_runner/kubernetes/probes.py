"""The programs that test a node from inside a Pod. Each exits with 0 or with REFUTED."""

REFUTED = 3
LEAST_FAILED_CALLS = 4
"""Time alone proves nothing, since a probe on a busy node may stand still."""

# These two take an address, a port, the seconds to go on trying, and one thing more.
CANNOT_REACH = f"""
import socket, sys, time
host, port, patience, silence = sys.argv[1:]
began = reached = time.monotonic()
failed = 0
while failed < {LEAST_FAILED_CALLS} or time.monotonic() - reached < float(silence):
    try:
        socket.create_connection((host, port), 0.5).close()
        reached, failed = time.monotonic(), 0
    except OSError:
        failed += 1
    if reached - began > float(patience):
        sys.exit({REFUTED})
    time.sleep(0.1)
"""
CAN_REACH = f"""
import socket, sys, time
host, port, patience, greeting = sys.argv[1:]
began = time.monotonic()
while time.monotonic() - began < float(patience):
    try:
        with socket.create_connection((host, port), 0.5) as worker:
            if worker.makefile("rb").read(len(greeting)) == greeting.encode():
                sys.exit()
    except OSError:
        pass
    time.sleep(0.1)
sys.exit({REFUTED})
"""

# A Pod cannot see its limit on processes, so this takes a number and starts that many threads.
CANNOT_START = f"""
import _thread, os, sys
never = _thread.allocate_lock()
never.acquire()
_thread.stack_size(64 * 1024)
try:
    for _ in range(int(sys.argv[1])):
        _thread.start_new_thread(never.acquire, ())
except RuntimeError:
    os._exit(0)
os._exit({REFUTED})
"""


def command(program: str, *arguments: object) -> list[str]:
    return ["python3", "-I", "-S", "-c", program, *map(str, arguments)]
