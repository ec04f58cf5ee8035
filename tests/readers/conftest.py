import pytest

from panelsift.readers import read


@pytest.fixture(scope="session")
def load(tmp_path_factory):
    """Read text or bytes as an upload whose name says nothing about its type."""
    folder = tmp_path_factory.mktemp("uploads")

    def saved(name, content):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    def load(content, samples=None, **options):
        return read(saved("upload", content), None if samples is None else saved("sheet", samples), **options)

    return load
