import time


def eventually(probe, timeout_s=30):
    """The first true value that `probe` returns."""
    deadline = time.monotonic() + timeout_s
    while not (value := probe()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return value
