"""The distribution's servers that the stages are compared with, and how each is tuned."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tools.rig import ports
from tools.rig.ports import LOOPBACK
from tools.rig.processes import Command
from tools.rig.ways import CONFIG, LONG_IDLE_SECONDS, Launch, Setup
from tools.setup.packages import find_program
from tools.setup.paths import BUILD

DRIVERS = BUILD / "bench"
# The script on PATH would switch to the rabbitmq user and the system's folders.
RABBITMQ = "/usr/lib/rabbitmq/bin/rabbitmq-server"
# For a smaller file, one read and one write cost nginx less than sendfile.
NGINX_SENDFILE_FROM = 16 << 10
NGINX_STREAM_MODULE = "/usr/lib/nginx/modules/ngx_stream_module.so"


@dataclass(frozen=True)
class Peer:
    name: str
    protocol: str
    packages: tuple[str, ...]
    launch: Callable[[Setup, Path], Launch]
    version: Command
    lasting: bool = False  # Too slow to start for every run of a benchmark.

    @property
    def driver(self) -> str | None:
        """The CMake target of a broker's worker and client."""
        return f"peer-{self.name}" if self.protocol == "broker" else None

    def way(self, setup: Setup, folder: Path) -> Launch | None:
        if self.protocol != ("proxy" if setup.upstreams else setup.protocol):
            return None
        port, threads = setup.port or ports.unused(), setup.threads or 1
        idle = setup.idle_seconds or LONG_IDLE_SECONDS
        return self.launch(replace(setup, port=port, threads=threads, idle_seconds=idle), folder)


def _program(name: str) -> str:
    return find_program(name) or name


def _quoted(path: Path | None) -> str:
    return json.dumps(str(path), ensure_ascii=False)


def _as_root(directive: str) -> str:
    """Workers that became `nobody` could not enter the private scratch folder."""
    return directive if os.geteuid() == 0 else ""


def _nginx(setup: Setup, folder: Path, tuned: bool) -> Launch:
    port = setup.port
    files = "sendfile on; tcp_nopush on; open_file_cache off;"
    events = f"worker_connections {setup.connections * 9 // 8};"
    listen = f"{LOOPBACK}:{port} backlog=4096{' reuseport' if setup.threads != 1 else ''}"
    if tuned:
        large = setup.file_bytes >= NGINX_SENDFILE_FROM and not setup.certificate
        # tcp_nopush works only with sendfile, and lets a pipeline's replies share packets.
        sendfile = large or setup.pipelined
        files = (
            "sendfile on; tcp_nopush on;" if sendfile else "sendfile off; output_buffers 1 128k;"
        )
        files += " open_file_cache max=4096;"
        files += " aio threads;" if setup.cold else ""
        events += " multi_accept on;"
        listen += " deferred"
    if setup.certificate:
        pem = _quoted(setup.certificate)
        listen += f" ssl; ssl_protocols TLSv1.3; ssl_certificate {pem}; ssl_certificate_key {pem}"
    config = f"""\
daemon off; pid nginx.pid; error_log stderr; {_as_root("user root;")}
worker_processes {setup.threads};
events {{ {events} }}
http {{
  access_log off; default_type application/octet-stream;
  keepalive_requests 1000000000; keepalive_timeout {setup.idle_seconds};
  client_header_timeout {setup.idle_seconds}; send_timeout {setup.idle_seconds};
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
  uwsgi_temp_path tmp; scgi_temp_path tmp;
  {files}
  server {{
    listen {listen};
    root {_quoted(setup.root)};
  }}
}}
"""
    return Launch([_program("nginx"), "-p", folder, "-c", CONFIG], port, config)


def _h2o(setup: Setup, _folder: Path) -> Launch:
    port = setup.port
    config = f"""\
listen: {{host: {LOOPBACK}, port: {port}}}
num-threads: {setup.threads}
max-connections: {setup.connections * (setup.threads or 1)}
http1-request-timeout: {setup.idle_seconds}
crash-handler: /bin/cat  # The default is a Perl process, whose memory would count.
hosts: {{default: {{paths: {{/: {{file.dir: {_quoted(setup.root)}}}}}}}}}
{_as_root("user: root")}
"""
    return Launch([_program("h2o"), "-c", CONFIG], port, config)


def _lighttpd(setup: Setup, _folder: Path) -> Launch:
    port = setup.port
    config = f"""\
server.bind = "{LOOPBACK}"
server.port = {port}
server.document-root = {_quoted(setup.root)}
server.upload-dirs = (".")
server.listen-backlog = 4096
server.defer-accept = 1
server.max-worker = {setup.threads if setup.threads != 1 else 0}
server.max-connections = {setup.connections}
server.max-fds = {2 * setup.connections}
server.max-keep-alive-requests = 65535
server.max-keep-alive-idle = {setup.idle_seconds}
index-file.names = ("index.html")
server.stat-cache-engine = "simple"
mimetype.assign = ("" => "application/octet-stream")
"""
    return Launch([_program("lighttpd"), "-D", "-f", CONFIG], port, config)


def _haproxy(setup: Setup, _folder: Path) -> Launch:
    servers = "".join(f"  server s{n} {address}\n" for n, address in enumerate(setup.upstreams))
    config = f"""\
global
  nbthread {setup.threads}
  maxconn {setup.connections}
listen proxy
  mode tcp
  bind {LOOPBACK}:{setup.port}
  timeout connect 5s
  timeout client {setup.idle_seconds}s
  timeout server {setup.idle_seconds}s
{servers}"""
    return Launch([_program("haproxy"), "-db", "-f", CONFIG], setup.port, config)


def _nginx_stream(setup: Setup, folder: Path) -> Launch:
    servers = " ".join(f"server {address};" for address in setup.upstreams)
    config = f"""\
load_module {NGINX_STREAM_MODULE};
daemon off; pid nginx.pid; error_log stderr; {_as_root("user root;")}
worker_processes {setup.threads};
events {{ worker_connections {setup.connections * 9 // 4}; multi_accept on; }}
stream {{
  upstream servers {{ {servers} }}
  server {{
    listen {LOOPBACK}:{setup.port} backlog=4096;
    proxy_pass servers; proxy_timeout {setup.idle_seconds};
  }}
}}
"""
    return Launch([_program("nginx"), "-p", folder, "-c", CONFIG], setup.port, config)


def _zeromq(_setup: Setup, _folder: Path) -> Launch:
    return Launch([DRIVERS / "peer-zeromq", "broker", "--port", 0], announces=True)


def _nats(setup: Setup, _folder: Path) -> Launch:
    port = setup.port
    config = f"listen: {LOOPBACK}:{port}\nmax_payload: 8MB\n"
    return Launch([_program("nats-server"), "-c", CONFIG], port, config)


def _rabbitmq(setup: Setup, folder: Path) -> Launch:
    port, cluster_port, epmd_port = setup.port, ports.unused(), ports.unused()
    config = f"""\
listeners.tcp.default = {LOOPBACK}:{port}
tcp_listen_options.nodelay = true
collect_statistics = none
frame_max = 2097152
log.console = true
log.console.level = warning
log.file = false
"""
    # Erlang's schedulers would otherwise spin while idle, and that would count as its CPU time.
    erlang = f"+S {setup.threads} +sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false"
    environment = {
        "HOME": folder,
        "ERL_EPMD_PORT": epmd_port,
        "ERL_EPMD_ADDRESS": LOOPBACK,
        "RABBITMQ_NODENAME": "ladder@localhost",
        "RABBITMQ_DIST_PORT": cluster_port,
        "RABBITMQ_CONF_ENV_FILE": folder / "none",
        "RABBITMQ_CONFIG_FILE": folder / CONFIG,
        "RABBITMQ_ADVANCED_CONFIG_FILE": folder / "none.config",
        "RABBITMQ_ENABLED_PLUGINS_FILE": folder / "plugins",
        "RABBITMQ_MNESIA_BASE": folder / "data",
        "RABBITMQ_LOG_BASE": folder / "logs",
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": f"{erlang} -kernel inet_dist_use_interface "
        "{127,0,0,1}",
    }
    # Left to itself, Erlang starts a name server that listens everywhere and never exits.
    epmd = Launch([_program("epmd"), "-address", LOOPBACK, "-port", epmd_port], epmd_port)
    command = ["env", *(f"{name}={value}" for name, value in environment.items()), RABBITMQ]
    return Launch(command, port, config, helper=epmd, start_seconds=120)


def _package_version(name: str) -> Command:
    return ["dpkg-query", "--show", "--showformat=${Version}", name]


PEERS = [
    Peer("nginx", "http", ("nginx-light",), partial(_nginx, tuned=False), ["nginx", "-v"]),
    Peer("nginx-tuned", "http", ("nginx-light",), partial(_nginx, tuned=True), ["nginx", "-v"]),
    Peer("h2o", "http", ("h2o",), _h2o, ["h2o", "--version"]),
    Peer("lighttpd", "http", ("lighttpd",), _lighttpd, ["lighttpd", "-v"]),
    Peer("haproxy", "proxy", ("haproxy",), _haproxy, ["haproxy", "-v"]),
    Peer(
        "nginx-stream",
        "proxy",
        ("nginx-light", "libnginx-mod-stream"),
        _nginx_stream,
        ["nginx", "-v"],
    ),
    Peer("zeromq", "broker", ("libzmq3-dev",), _zeromq, ["pkg-config", "--modversion", "libzmq"]),
    Peer(
        "rabbitmq",
        "broker",
        ("rabbitmq-server", "librabbitmq-dev"),
        _rabbitmq,
        _package_version("rabbitmq-server"),
        lasting=True,
    ),
    Peer("nats", "broker", ("nats-server", "libnats-dev"), _nats, ["nats-server", "--version"]),
]
