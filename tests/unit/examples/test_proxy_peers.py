"""Other people's clients through the proxy to other people's servers, on every stage."""

import os
import subprocess

import pytest

from tools.rig import building, launch, naming, ports
from tools.rig.ways import Launch, Setup
from tools.setup import build, stages
from tools.setup.paths import BUILD

pytestmark = pytest.mark.slow("proxy")
CERTIFICATES = BUILD / "tests" / "certificates"
FILE = os.urandom(5_000_000)


@pytest.fixture(scope="module", params=stages.all_stages(), ids=str)
def stage(request):
    build.configure()
    build.build(["proxy", "test-certificates"])
    return request.param.name


@pytest.fixture(scope="module")
def nginx(tmp_path_factory):
    root = tmp_path_factory.mktemp("site")
    (root / "file").write_bytes(FILE)
    with launch.started(building.built(naming.resolve("nginx")), Setup(root=root)) as server:
        yield server


@pytest.fixture(scope="module")
def redis():
    port = ports.unused()
    command = ["redis-server", "--bind", ports.LOOPBACK, "--port", port, "--save", ""]
    program = launch.Program("redis", [lambda *_: Launch(command, port)])
    with launch.started(program, Setup()) as server:
        yield server


def proxy(stage, upstream, *flags):
    where = ["--port", 0, "--upstream", f"{upstream.host}:{upstream.port}"]
    return launch.serving(BUILD / "examples" / "proxy", stage, *where, *flags)


def output_of(*command):
    return subprocess.run(map(str, command), capture_output=True, check=True, timeout=120).stdout


def test_curl_gets_files_from_nginx(stage, nginx):
    with proxy(stage, nginx) as server:
        url = server.url("/file")
        assert output_of("curl", "-sSf", "--noproxy", "*", url, url) == FILE * 2
        # nginx closes first, while the proxy still holds the end of the file.
        closing = ["-H", "Connection: close", "--limit-rate", "20M"]
        assert output_of("curl", "-sSf", "--noproxy", "*", *closing, url) == FILE


def test_curl_speaks_tls_to_the_proxy_in_front_of_a_plain_nginx(stage, nginx):
    identity = ["--tls-cert", CERTIFICATES / "server.pem", "--tls-key", CERTIFICATES / "server.key"]
    with proxy(stage, nginx, *identity) as server:
        url = f"https://127.0.0.1:{server.port}/file"
        trust = ["--cacert", CERTIFICATES / "authority.pem"]
        assert output_of("curl", "-sSf", "--noproxy", "*", *trust, url) == FILE


def test_each_command_of_redis_benchmark_reaches_redis_once(stage, redis):
    with proxy(stage, redis) as server:
        for flags in (["-P", 1], ["-P", 16], ["-k", 0]):
            output_of("redis-cli", "-p", redis.port, "flushall")
            counting = ["-n", 1600, "-c", 20, "-q", *flags, "incr", "count"]
            output_of("redis-benchmark", "-p", server.port, *counting)
            assert output_of("redis-cli", "-p", redis.port, "get", "count") == b"1600\n"
