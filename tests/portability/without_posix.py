"""Runs `proactiveval ARGUMENTS`, or `-c CODE`, without the modules and names that Windows lacks.

Libraries choose their code by `sys.platform`, which cannot be changed, so the few that would use a
removed name are imported first.
"""

import asyncio  # noqa: F401
import functools
import os
import runpy
import select
import signal
import socket
import sys
import types
import warnings

import docker.transport.unixconn
import numpy  # noqa: F401

ABSENT_MODULES = ("fcntl", "grp", "pty", "pwd", "resource", "syslog", "termios", "tty")
ABSENT_NAMES = {
    os: (
        *("O_CLOEXEC", "O_DIRECTORY", "O_NOFOLLOW", "O_NONBLOCK", "WNOHANG", "chown", "fchmod"),
        *("fchown", "fdatasync", "fork", "getegid", "geteuid", "getgid", "getloadavg", "getpgid"),
        *("getuid", "killpg", "lockf", "mkfifo", "nice", "posix_fadvise", "posix_fallocate"),
        *("pread", "pwrite", "register_at_fork", "sched_getaffinity", "set_blocking", "setsid"),
        *("statvfs", "sync", "sysconf", "uname"),
    ),
    select: ("POLLIN", "POLLOUT", "epoll", "poll"),
    signal: ("SIGALRM", "SIGCHLD", "SIGHUP", "SIGKILL", "SIGPIPE", "SIGQUIT", "SIGUSR1", "alarm"),
    socket: ("AF_UNIX",),
}

# The Unix socket of the Docker library stands in for Docker Desktop's named pipe.
docker.transport.unixconn.socket = types.SimpleNamespace(**vars(socket))
# Windows has socketpair, which it implements over loopback.
socket.socketpair = functools.partial(socket.socketpair, socket.AF_UNIX)
for module_name in ABSENT_MODULES:
    sys.modules[module_name] = None
for module, names in ABSENT_NAMES.items():
    for name in names:
        delattr(module, name)
# On Linux, Python 3.13 and later implement this with sched_getaffinity.
os.process_cpu_count = os.cpu_count
# filelock would use msvcrt on Windows.
warnings.filterwarnings("ignore", "only soft file lock")
# The default text encoding on Windows is not UTF-8.
warnings.filterwarnings("ignore", category=EncodingWarning)
warnings.filterwarnings("error", category=EncodingWarning, module="proactiveval")

if sys.argv[1] == "-c":
    exec(sys.argv[2])
else:
    runpy.run_module("proactiveval", run_name="__main__")
