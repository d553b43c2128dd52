import re
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tools.rig import building, launch
from tools.setup import build, stages
from tools.setup.paths import BUILD, DOCS

PATIENCE = 900


def run(*command, status=0):
    """Returns all that the command wrote."""
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=PATIENCE
    )
    assert done.returncode == status, done.stdout
    return done.stdout


class Outside:
    """A copy of the book's example project, away from the checkout."""

    def __init__(self, folder, example="outside", hidden=("Qt6", "CLI11", "GTest")):
        self.hidden = hidden
        self.source, self.binary = folder / "outside project", folder / "outside build"
        shutil.copytree(DOCS / "examples" / example, self.source)

    def append(self, text):
        with (self.source / "CMakeLists.txt").open("a") as lists:
            lists.write(text)

    def configure(self, *options, status=0):
        needless = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in self.hidden]
        tools = [f"-G{build.cached('CMAKE_GENERATOR')}"]
        tools += [f"-DCMAKE_CXX_COMPILER={build.cached('CMAKE_CXX_COMPILER')}"]
        if sanitizers := build.cached("LADDER_SANITIZE"):
            tools += [f"-DCMAKE_EXE_LINKER_FLAGS=-fsanitize={sanitizers}"]
        folders = ["-S", self.source, "-B", self.binary]
        return run("cmake", *folders, *tools, *needless, *options, status=status)

    def build(self):
        """Returns the commands that it took."""
        jobs = str(build.job_count())
        return run("cmake", "--build", self.binary, "--verbose", "--parallel", jobs)

    def check_programs(self, prefix):
        """Runs them against the installed broker and worker."""
        assert run(self.binary / "channel") == "7 7\n"
        with echo_broker(prefix / "bin") as port:
            assert run(self.binary / "call", port, "hello") == "hello\n"
            ring_stage = stages.resolve("05")
            if not build.left_out(ring_stage.name):
                blocked = building.why_not(ring_stage)
                said = run(self.binary / "call-on-ring", port, "hi", status=69 if blocked else 0)
                assert "io_uring" in said if blocked else said == "hi\n"

    def check_key_value(self, program):
        """Returns the stages that it offers, having tried each that can run here."""
        offered = re.findall(r"\d\d-[\w-]+", run(self.binary / program, "--help"))
        for name in (name for name in offered if not building.why_not(stages.resolve(name))):
            with (
                launch.serving(self.binary / program, name, "--port", "0") as server,
                socket.create_connection(("127.0.0.1", server.port), PATIENCE) as client,
            ):
                client.sendall(b"PING\r\n")
                assert client.recv(7, socket.MSG_WAITALL) == b"+PONG\r\n"
        return offered


@contextmanager
def echo_broker(programs):
    with launch.serving(programs / "ladder-03-epoll", "broker", "--port", "0") as broker:
        port = str(broker.port)
        command = [programs / "ladder-mq", "worker", "--port", port]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as worker:
            try:
                yield port
            finally:
                worker.kill()


@pytest.fixture(name="run")
def run_fixture():
    return run


@pytest.fixture
def outside(tmp_path):
    return Outside(tmp_path)


@pytest.fixture
def key_value(tmp_path):
    return Outside(tmp_path, "key_value", hidden=("CLI11", "GTest"))


@pytest.fixture(scope="session")
def built_stages():
    build.configure(stages.all_stages())
    built = [stage for stage in stages.all_stages() if not build.left_out(stage.name)]
    build.build([*(stage.target for stage in built), "ladder-mq", "ladder_headers"])
    return built


@pytest.fixture(scope="session")
def prefix(built_stages, tmp_path_factory):
    """The build, installed and then moved, which nothing in it may mind."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "a prefix")
