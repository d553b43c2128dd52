import pytest

from tools.lab import catalog, project, starter


@pytest.fixture
def folder_of(tmp_path):
    """Makes a student's folder, with so many checkpoints done."""

    def make(name, solved=0):
        lab, folder = catalog.find(name), tmp_path / "my lab"
        project.start(lab, folder)
        for file, content in starter.starter(lab, solved).items():
            (folder / file).write_bytes(content)
        return folder

    return make
