import gzip
import io
import tarfile


def tar(files, *headers):
    """An archive of {name: bytes}, then of bare headers."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, content in files.items():
            archive.addfile(header(name, size=len(content)), io.BytesIO(content))
        for member in headers:
            archive.addfile(member)
    return out.getvalue()


def packed(files, *headers):
    return gzip.compress(tar(files, *headers), mtime=0)


def header(name, **fields):
    member = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(member, field, value)
    return member
