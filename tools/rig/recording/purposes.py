"""A plain word on what each call is for."""

WAITS = {
    "poll": "wait until one of these descriptors is ready",
    "epoll_wait": "wait until a registered descriptor is ready",
    "io_getevents": "wait for completions",
    "io_uring_enter": "hand over the submissions and wait for completions",
}

CALLS = {
    "accept": "take a new connection",
    "getsockname": "ask for the local address",
    "getpeername": "ask for the client's address",
    "getsockopt": "ask about the socket",
    "setsockopt": "set an option of the socket",
    "fcntl": "get or set the descriptor's flags",
    "ioctl": "ask about the descriptor",
    "shutdown": "end the connection but keep the descriptor",
    "close": "give back the descriptor",
    "openat": "open a file or folder",
    "dup3": "point a descriptor at a newly opened folder",
    "openat2": "open the file, never outside the root",
    "fstat": "ask for the file's size, type and age",
    "sendfile": "send the file without copying it to us",
    "splice": "move bytes without copying them to us",
    "epoll_ctl": "change what epoll watches",
    "io_submit": "hand operations to the kernel",
    "io_cancel": "withdraw an operation",
    "eventfd2": "make a descriptor for wake-ups",
    "timerfd_settime": "set the timer",
    "clone": "start a thread",
    "exit": "end the thread",
    "exit_group": "end the process",
    "wait4": "wait for a child process to end",
    "rseq": "thread set-up by the C library",
    "set_robust_list": "thread set-up by the C library",
    "rt_sigprocmask": "hold off signals while a thread starts or ends",
    "gettid": "ask for the thread's number",
    "getpid": "ask for the process's number",
    "mmap": "get memory, such as a stack",
    "mprotect": "make memory usable",
    "brk": "resize the heap",
    "munmap": "give back memory",
    "madvise": "give back pages, such as a stack's",
    "sched_yield": "let another thread run",
    "clock_gettime": "read the clock",
    "clock_nanosleep": "pause",
    # Operations of AIO and io_uring that have no system call of their own.
    "poll_remove": "stop watching the descriptor",
    "timeout": "complete at the next deadline",
    "link_timeout": "limit the time of the operation before",
    "timeout_remove": "withdraw the timeout",
    "timeout_update": "move the timeout to an earlier deadline",
    "async_cancel": "withdraw an operation",
    "msg_ring": "wake another thread's ring",
}

# Calls whose purpose depends on a constant among their arguments.
BY_KEYWORD = {
    "FIONREAD": "ask how many bytes are waiting",
    "SIOCOUTQ": "ask how much output the peer has not acknowledged",
    "TCP_INFO": "ask how many connections wait to be accepted",
    "SO_RCVTIMEO": "limit how long a receive may block",
    "SO_SNDTIMEO": "limit how long a send may block",
    "SHUT_WR": "send the FIN, but go on receiving",
    "SHUT_RDWR": "end every wait on the socket, but keep the descriptor",
    "FUTEX_WAIT": "sleep until another thread wakes us",
    "FUTEX_WAKE": "wake another thread",
}

SAME_AS = {
    "poll": ["ppoll", "poll_add", "select", "pselect6"],
    "epoll_wait": ["epoll_pwait", "epoll_pwait2"],
    "io_getevents": ["io_pgetevents"],
    "accept": ["accept4"],
    "fstat": ["newfstatat", "statx"],
    "clone": ["clone3", "fork", "vfork"],
    "read": [
        "readv",
        "read_fixed",
        "preadv",
        "preadv2",
        "pread",
        "pread64",
        "recv",
        "recvfrom",
        "recvmsg",
    ],
    "write": ["writev", "write_fixed", "pwrite", "pwritev", "send", "sendto", "sendmsg", "send_zc"],
}
FAMILY = {name: family for family, names in SAME_AS.items() for name in names}

TRANSFERS = {
    ("read", "file"): "read the file",
    ("read", "eventfd"): "take the wake-up",
    ("read", "timerfd"): "take the timer's tick",
    ("read", "client"): "read what the client sends",
    ("read", "worker"): "read what the worker sends",
    ("write", "eventfd"): "wake a waiting loop",
    ("write", "output"): "print",
    ("write", "client"): "send the reply",
    ("write", "worker"): "send the job",
}

OUTCOMES = {
    "accept": "a client has connected",
    "read": "the bytes are in our buffer",
    "write": "the kernel has taken the bytes",
    "poll": "the descriptor is ready",
    "close": "the descriptor is closed",
    "async_cancel": "the operation is withdrawn",
    "timeout_update": "the timeout is moved",
}


def is_wait(name: str) -> bool:
    return FAMILY.get(name, name) in WAITS


def purpose(name: str, subject: str, result: str = "", keyword: str = "") -> str:
    """`subject` is the role of the call's main descriptor."""
    family = FAMILY.get(name, name)
    if keyword in BY_KEYWORD:
        return BY_KEYWORD[keyword]
    if result == "EAGAIN":
        return "nothing there yet" if family != "write" else "no room yet"
    if (family, result) == ("read", "0") and subject in ("client", "worker"):
        return f"the {subject} has closed"
    return WAITS.get(family) or TRANSFERS.get((family, subject)) or CALLS.get(family, "")


def request(name: str, subject: str) -> str:
    """What a submission asks for. Unlike the system call, a submitted poll does not wait."""
    return "say when the descriptor is ready" if is_wait(name) else purpose(name, subject)


def outcome(name: str, subject: str, result: str) -> str:
    """What the completion of an operation tells the server."""
    family = FAMILY.get(name, name)
    if result == "ECANCELED":
        return "it was withdrawn"
    if result == "ETIME":
        return "the time has come"
    if result.startswith("E"):
        return "it failed"
    if family == "read" and (result == "0" or subject == "eventfd"):
        return purpose(name, subject, result)
    return OUTCOMES.get(family, "it is done")
