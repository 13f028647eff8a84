"""A real server on loopback, in a thread of the test's own process."""

import socket
import threading
import time
from contextlib import contextmanager

import uvicorn

from docstrata.api.server import create_app


@contextmanager
def serving(classifier, **options):
    """Its address."""
    server = uvicorn.Server(uvicorn.Config(create_app(classifier, **options), log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        (thread := threading.Thread(target=server.run, args=[[listener]], daemon=True)).start()
        try:
            wait_until(lambda: server.started)
            yield address
        finally:
            server.should_exit = True
            thread.join(60)


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    raise TimeoutError
