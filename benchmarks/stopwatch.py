"""Collects each feature's seconds by interface, at one size after another."""

import multiprocessing
import os
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

from sqlalchemy import event

from benchmarks.commands import timed
from benchmarks.report import Feature


class Stopwatch:
    def __init__(self):
        self.megabytes = defaultdict(list)
        """Each command's peak memory, by feature."""
        self.longest_lock = (0.0, "")
        self._seconds = defaultdict(lambda: defaultdict(list))
        self._feature = None
        # A command's peak memory starts at its parent's, so the parent is forked while it is small.
        self._launcher = ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
        self._launcher.submit(int).result()

    def take_features(self):
        """Those that were timed since the last call."""
        features = [Feature(name, seconds) for name, seconds in self._seconds.items()]
        self._seconds.clear()
        return features

    @contextmanager
    def timing(self, feature, interface):
        self._feature, began = feature, time.perf_counter()
        yield
        self._feature, seconds = None, time.perf_counter() - began
        self._seconds[feature][interface].append(seconds)
        print(f"{seconds:7.2f} s  {feature} ({interface})", file=sys.stderr)

    def command(self, feature, *arguments, **environment):
        """What it printed with --json."""
        with self.timing(feature, "Command"):
            run = self._launcher.submit(
                timed, *arguments, "--json", environment=os.environ | environment
            ).result()
        self.megabytes[feature].append(run.megabytes)
        return run.json

    def watch_locks(self, database):
        """Notes the longest writing transaction of anything that is being timed."""

        @event.listens_for(database.engine, "begin")
        def begin(connection):
            connection.info["began"] = time.perf_counter()

        @event.listens_for(database.engine, "commit")
        def commit(connection):
            if self._feature and connection.get_execution_options().get("writing"):
                lock = (time.perf_counter() - connection.info["began"], self._feature)
                self.longest_lock = max(self.longest_lock, lock)
