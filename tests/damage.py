"""Seeded damage to a file, of the kinds that copying and editing do."""

import random
import resource
from contextlib import contextmanager

from docstrata.system.errors import UserError


def damaged_copies(sound, count):
    generator = random.Random(0)
    for index in range(count):
        content, lines = bytearray(sound), sound.splitlines(keepends=True)
        if index % 4 == 0:
            yield sound[: generator.randrange(len(sound))]
        elif index % 4 == 1:
            for _ in range(generator.randint(1, 3)):
                content[generator.randrange(len(content))] ^= 1 << generator.randrange(8)
            yield bytes(content)
        else:
            line = generator.randrange(len(lines))
            lines[line] *= 0 if index % 4 == 2 else 2
            yield b"".join(lines)


def surviving_results(path, sound, read, count=80):
    """What `read` gives for each damaged copy that it does not refuse in one line."""
    results = []
    for content in damaged_copies(sound, count):
        path.write_bytes(content)
        try:
            results.append(read())
        except UserError as error:
            assert "\n" not in str(error)
    assert len(results) < count
    return results


@contextmanager
def little_room(n_bytes=5000):
    """No file can grow past this size, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
