import time


def eventually(probe, timeout_s=30):
    """The first true value that `probe` returns."""
    began = time.monotonic()
    while not (value := probe()):
        waited_s = time.monotonic() - began
        assert waited_s < timeout_s, "it never came true"
        # A long wait asks less often, and leaves the cores to what it is waiting for.
        time.sleep(min(0.01 + waited_s / 10, 0.2))
    return value
