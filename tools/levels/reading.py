"""What to read after a failure. A case names its own, and a sure symptom overrides that."""

import signal


def book(page: str, heading: str, *more: str) -> str:
    return "; ".join([f'"{heading}" in the book (docs/{page}.md)', *more])


def rfc(number: int, section: str) -> str:
    return f"RFC {number}, section {section}"


LISTENING = book("first-server", "socket, bind and listen", "man 7 ip")
ACCEPTING = book("first-server", "accept", "man 2 accept")
EMFILE = book("first-server", "accept", "the listener stays readable, so stop watching it a while")
HTTP = book("first-server", "The HTTP that we need")
RECEIVING = book("first-server", "recv and send", "man 2 recv")
CLOSING = book("first-server", "shutdown and close", "man 2 close")
LIMITS = book("first-server", "Four things that are easy to miss")
EINTR = book("first-server", "Four things that are easy to miss", "stop signals, in man 7 signal")
BLOCKING = book("first-server", "Watch it hang", "then chapter 01 for threads, or 03 for epoll")
SHORT_READS = book("tcp", "Short reads and short writes", "man 2 recv")
SHORT_WRITES = book("tcp", "Short reads and short writes", "man 2 send")
BACKPRESSURE = book("tcp", "Backpressure")
BACKLOG = book("tcp", "The listen backlog", "man 2 listen")
TIME_WAIT = book("tcp", "TIME_WAIT and SO_REUSEADDR")
NAGLE = book("tcp", "Nagle's algorithm and delayed ACKs")
SIGPIPE = book("tcp", "SIGPIPE")
NONBLOCKING = book("waiting", "Nonblocking sockets", "EAGAIN, in man 2 send")
POLLING = book("waiting", "Busy polling", "the timeout of man 2 poll")
SPINNING = book("waiting", "Readiness", "then look for a result of 0, or an error, that you ignore")
STATE = book("poll-server", "A connection as a state machine")
EPOLL = book("stages/03-epoll", "The three calls of epoll", "man 7 epoll")
EDGES = book("stages/03-epoll", "Level-triggered and edge-triggered", "man 7 epoll")
SHARED_BUFFER = book("stages/05-io-uring", "Who owns a buffer in flight")
LINGERING = book("session", "Ending a connection")
DEADLINES = book("session", "When a deadline passes", "SO_RCVTIMEO and SO_SNDTIMEO in man 7 socket")
FILES = "man 2 open, fstat and read"
DESCRIPTORS = "man 2 close; `ls -l /proc/PID/fd` shows what is still open"
ZOMBIES = book("stages/01-thread-per-connection", "A process for each connection", "man 2 wait")
LEAKS = "man 3 free and pthread_detach; in C or C++, valgrind shows where lost memory came from"
BAD_MEMORY = "-fsanitize=address in man gcc: built with it, the server names the faulty line"
STARTING = book("labs/own-server", "How your server is started")

STARTING_A_PROXY = book("labs/own-proxy", "How your proxy is started")
CALLING = book("calling", "A client, call by call", "man 2 connect")
FORWARDING = book("labs/own-proxy", "1. Forward one request")
HEADS = book("labs/own-proxy", "2. Heads")
BODIES = book("labs/own-proxy", "3. Bodies and pieces")
STREAMING = book("labs/own-proxy", "5. Large bodies and backpressure")
REUSING = book("labs/own-proxy", "6. Keep-alive")
SMUGGLING = book("labs/own-proxy", "6. Keep-alive", rfc(9112, "11.2"))
FAILING = book("labs/own-proxy", "7. When the upstream fails")
SPREADING = book("labs/own-proxy", "8. Several upstreams")
CACHING = book("labs/own-proxy", "9. A bounded cache")

BY_SIGNAL: dict[int, str] = {
    signal.SIGPIPE: SIGPIPE,
    signal.SIGSEGV: BAD_MEMORY,
    signal.SIGABRT: BAD_MEMORY,
    signal.SIGBUS: "SIGBUS, in man 2 mmap",
}
