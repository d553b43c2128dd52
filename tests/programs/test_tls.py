"""The TLS flags of a server and of ladder-mq, and other people's TLS clients against the server."""

import re
import shlex
import shutil
import socket
import ssl
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pytest
from running import PATIENCE, connect, expect_refusal, run, serving

from tools.rig.script import Script
from tools.setup.paths import BUILD, ROOT

SERVER, MQ = BUILD / "bin" / "ladder-03-epoll", BUILD / "bin" / "ladder-mq"
FILES = BUILD / "tests" / "certificates"
AUTHORITY = FILES / "authority.pem"
TRUST = ["--tls-ca", AUTHORITY]
REQUEST = b"GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"


def identity(name, key=None):
    return ["--tls-cert", FILES / f"{name}.pem", "--tls-key", FILES / f"{key or name}.key"]


def members_only(protocol):
    return serving(SERVER, protocol, *identity("server"), "--tls-client-ca", AUTHORITY)


def s_client(script, *flags):
    address = [
        "-connect",
        f"127.0.0.1:{script.server.port}",
        "-CAfile",
        AUTHORITY,
        "-verify_return_error",
    ]
    return run("openssl", "s_client", *address, "-ign_eof", *flags, stdin=REQUEST)


def test_each_mistake_is_named_before_it_listens():
    certificate, key = FILES / "server.pem", FILES / "server.key"
    for cause, flags in [
        ("is not that of the certificate", identity("server", key="client")),
        ("has expired", identity("expired")),
        ("No such file", identity("missing", key="server")),
        ("it must be PEM", ["--tls-cert", key, "--tls-key", key]),
        ("cannot read a private key", ["--tls-cert", certificate, "--tls-key", certificate]),
        ("go together", ["--tls-cert", certificate]),
        ("needs a certificate", ["--tls-key", key]),
        ("needs a certificate", ["--tls-client-ca", AUTHORITY]),
        ("cannot read an authority", [*identity("server"), "--tls-client-ca", key]),
        ("--tls-client-ca cannot be ''", [*identity("server"), "--tls-client-ca", ""]),
    ]:
        expect_refusal(2, cause, SERVER, "broker", "--port", 0, *flags)


def test_a_key_with_a_password_is_refused_without_a_prompt():
    with tempfile.TemporaryDirectory() as folder:
        key = Path(folder) / "locked.key"
        lock = ["-aes128", "-passout", "pass:secret"]
        assert run("openssl", "pkey", "-in", FILES / "server.key", *lock, "-out", key)[0] == 0
        flags = ["--tls-cert", FILES / "server.pem", "--tls-key", key]
        expect_refusal(2, "without a password", SERVER, "http", "--port", 0, *flags)


def test_one_file_may_hold_both_with_a_space_in_its_name_and_crlf_inside():
    text = (FILES / "server.pem").read_bytes() + (FILES / "server.key").read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        (both := Path(folder) / "my server.pem").write_bytes(text.replace(b"\n", b"\r\n"))
        with serving(SERVER, "http", "--tls-cert", both, "--tls-key", both) as script:
            assert "200 OK" in s_client(script)[1]


@pytest.mark.skipif(not shutil.which("curl"), reason="install curl")
def test_curl():
    with tempfile.TemporaryDirectory() as root:
        (Path(root) / "file").write_text(text := "".join(map(str, range(200_000))))
        with serving(SERVER, "http", "--root", root, *identity("server")) as script:
            curl = ["curl", "-q", "-sS", "--noproxy", "*", "--cacert", AUTHORITY]
            url = f"127.0.0.1:{script.server.port}/file"
            assert run(*curl, f"https://{url}", f"https://{url}") == (0, text * 2)
            assert "Start the address with https://" in run(*curl, f"http://{url}")[1]


def test_s_client_has_tls_1_2_and_1_3_and_nothing_older():
    with serving(SERVER, "http", *identity("server")) as script:
        for version in ("2", "3"):
            status, said = s_client(script, f"-tls1_{version}")
            assert status == 0, said  # It is 1 without close_notify.
            assert f"TLSv1.{version}" in said
            assert "200 OK" in said
        _, said = s_client(script, "-tls1_1", "-cipher", "DEFAULT:@SECLEVEL=0")
        assert "alert protocol version" in said


def test_only_members_get_in_and_they_may_resume():
    def named(name):
        return ["-cert", FILES / f"{name}.pem", "-key", FILES / f"{name}.key"]

    with members_only("http") as script, tempfile.TemporaryDirectory() as folder:
        session = Path(folder) / "session"
        for version in ("-tls1_2", "-tls1_3"):
            for flags in ([], named("stranger"), named("expired")):
                status, said = s_client(script, version, *flags)
                assert status != 0 and "alert" in said and "200 OK" not in said, said
            first = s_client(script, version, *named("client"), "-sess_out", session)[1]
            second = s_client(script, version, *named("client"), "-sess_in", session)[1]
            assert "200 OK" in first
            assert "Reused" in second and "200 OK" in second, second


def test_the_books_commands_make_a_member_who_cannot_admit_others(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("build").mkdir()
    chapter = (ROOT / "docs" / "tls.md").read_text().replace("\\\n", " ")
    for line in re.findall(r"^openssl .*", chapter, re.MULTILINE):
        assert run(*shlex.split(line))[0] == 0, line
    flags = re.findall(r"^\./ladder serve epoll broker (.*)", chapter, re.MULTILINE)[0].split()

    def certificate_from(signer):
        """The flags of a newcomer whose certificate is signed with that key."""
        new = ["-newkey", "ed25519", "-noenc", "-subj", "/CN=new", "-keyout", "new.key"]
        by = ["-CA", f"build/{signer}.pem", "-CAkey", f"build/{signer}.key"]
        assert run("openssl", "req", "-x509", *new, *by, "-out", "new.pem")[0] == 0
        with Path("new.pem").open("a") as chain:
            chain.write(Path(f"build/{signer}.pem").read_text())
        return ["--tls-cert", "new.pem", "--tls-key", "new.key"]

    flags = [tmp_path / word if word.startswith("build/") else word for word in flags]
    with serving(SERVER, "broker", *flags) as broker:
        publish = [MQ, "publish", "news", "hi", "--port", broker.server.port]
        publish += ["--tls-ca", "build/server.pem"]
        member = ["--tls-cert", "build/member.pem", "--tls-key", "build/member.key"]
        assert run(*publish, *member) == (0, "")
        expect_refusal(1, "refused us", *publish, *certificate_from("member"))
    certificate_from("server")
    assert "invalid CA" in run("openssl", "verify", "-CAfile", "build/server.pem", "new.pem")[1]


def test_a_fin_without_close_notify_is_a_half_close():
    with serving(SERVER, "http", *identity("server")) as plain:
        script = Script(replace(plain.server, certificate=AUTHORITY), patience=PATIENCE)
        with script:
            client = connect(script, b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
            socket.socket.shutdown(client.socket, socket.SHUT_WR)
            assert b"200 OK" in client.rest()


@contextmanager
def impostor(name):
    """A TLS server of our own with that certificate. It yields its port, and takes one client."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(FILES / f"{name}.pem", FILES / f"{name}.key")

    def serve():
        with suppress(ssl.SSLError):
            context.wrap_socket(listener.accept()[0], server_side=True).close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        (thread := threading.Thread(target=serve)).start()
        yield listener.getsockname()[1]
        thread.join()


def test_every_command_works_for_a_member():
    with members_only("broker") as broker:
        flags = [*map(str, ["--port", broker.server.port, *TRUST, *identity("client")])]
        with subprocess.Popen([MQ, "worker", *flags], stdout=subprocess.PIPE) as worker:
            try:
                assert worker.stdout.readline() == b"ready\n"
                assert run(MQ, "request", "hi", *flags) == (0, "hi")
                assert run(MQ, "request", "--host", "localhost", *flags) == (0, "")
                load = ["--sizes", "1,1M", "--requests", 8, "--warmup", 0, "--in-flight", 4]
                assert run(MQ, "bench", *load, *flags)[0] == 0
                assert run(MQ, "publish", "news", "hello", *flags) == (0, "")
                worker.terminate()
                assert worker.wait(PATIENCE) == 0
            finally:
                worker.kill()


def test_whoever_is_not_a_member_is_told_why():
    with members_only("broker") as broker:
        for cause, flags in [
            ("needs TLS", []),
            ("alert certificate required", TRUST),
            ("alert unknown ca", [*TRUST, *identity("stranger")]),
            ("certificate is not accepted", ["--tls", *identity("client")]),
        ]:
            expect_refusal(1, cause, MQ, "request", "hi", "--port", broker.server.port, *flags)
        status, said = run(MQ, "worker", "--port", broker.server.port, *TRUST)
        assert status == 1 and "certificate required" in said, said


def test_the_brokers_certificate_and_name_are_verified():
    for name, host, cause in [
        ("stranger", "127.0.0.1", "self-signed"),
        ("expired", "127.0.0.1", "has expired"),
        ("client", "127.0.0.1", "IP address mismatch"),
        ("client", "localhost", "hostname mismatch"),
    ]:
        with impostor(name) as port:
            expect_refusal(1, cause, MQ, "request", "hi", "--host", host, "--port", port, *TRUST)


def test_a_broker_without_tls_is_named_as_such():
    with serving(SERVER, "broker") as broker:
        flags = ["--port", broker.server.port, *TRUST]
        expect_refusal(1, "does not speak TLS", MQ, "request", "hi", *flags)
