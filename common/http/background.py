"""A WSGI application that hands its requests to low-priority worker processes.

A thread that is making a workbook holds Python's lock, and every other request in its process waits for that each time
it wakes. In another process, the same work gets only the CPU that orders leave.
"""

import importlib
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from io import BytesIO
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application

from common.errors import UnavailableError
from common.http import envelope

NICENESS = 10
# A request's wait may be for Postgres to do its work, or for a lock or a core, which is not its caller's doing.
WAITING_WEIGHT = 0.1

_Environ = dict[str, Any]
_Reply = tuple[str, list[tuple[str, str]], bytes, float]  # the status, headers, body and cost in seconds
_Worker = subprocess.Popen[bytes]


class BackgroundWsgi:
    """Gives each concurrent request a worker process, which starts on first need and ends with this process."""

    def __init__(self) -> None:
        self._idle: list[_Worker] = []
        self._spent = threading.local()

    def thread_time(self) -> float:
        """Returns the seconds that this thread's requests have cost the workers."""
        return float(getattr(self._spent, "seconds", 0))

    def __call__(self, environ: _Environ, start_response: Callable[..., object]) -> Iterable[bytes]:
        texts = {name: value for name, value in environ.items() if isinstance(value, str)}
        request, worker = pickle.dumps((texts, environ["wsgi.input"].read())), self._worker()
        try:
            status, headers, body, cost_s = _ask(worker, request)
        except (OSError, EOFError, pickle.UnpicklingError):
            _end(worker)
            raise UnavailableError("SERVICE_UNAVAILABLE", "The work was cut short. Try again.") from None
        self._idle.append(worker)
        self._spent.seconds = self.thread_time() + cost_s
        if (code := int(status[:3])) >= 400:
            envelope.count_error(code)  # nobody collects the worker's own metrics
        start_response(status, headers)
        return [body]

    def _worker(self) -> _Worker:
        with suppress(IndexError):
            while (worker := self._idle.pop()).poll() is not None:
                _end(worker)
            return worker
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, settings.PROCESS],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            process_group=0,  # Ctrl-C is for the server, which may still be finishing a request
        )


def _ask(worker: Any, request: bytes) -> _Reply:
    worker.stdin.write(request)
    worker.stdin.flush()
    reply: _Reply = pickle.load(worker.stdout)  # noqa: S301 - from our own child
    return reply


def _end(worker: _Worker) -> None:
    worker.kill()
    worker.communicate()


def _answer(application: Any, texts: _Environ, body: bytes) -> _Reply:
    head: list[Any] = []
    started_s, used_s = time.monotonic(), time.process_time()
    with closing(application(texts | {"wsgi.input": BytesIO(body)}, lambda *given: head.extend(given))) as response:
        reply = b"".join(response)
    cpu_s = time.process_time() - used_s
    return head[0], head[1], reply, cpu_s + WAITING_WEIGHT * (time.monotonic() - started_s - cpu_s)


def _work(server_name: str) -> None:
    """Answers requests until stdin closes, which happens however the server ends."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a stray print must not land among the replies
    if server_name:  # we share the server's log, so must use its format
        log: Any = settings.LOGGING
        log["formatters"]["json"]["process"], log["handlers"]["stderr"]["formatter"] = server_name, "json"
    application = get_wsgi_application()
    importlib.import_module(settings.ROOT_URLCONF)
    os.nice(NICENESS)  # only now, or on a busy host the first request would wait many seconds for the imports
    with suppress(EOFError, BrokenPipeError), replies:
        while True:
            pickle.dump(_answer(application, *pickle.load(sys.stdin.buffer)), replies)  # noqa: S301 - from our parent
            replies.flush()


if __name__ == "__main__":
    _work(sys.argv[1])
