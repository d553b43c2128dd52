"""A plain word on what each call is for. It must be true of any program that makes the call."""

import re

WAITS = {
    "poll": "wait until one of these descriptors is ready",
    "epoll_wait": "wait until a registered descriptor is ready",
    "io_getevents": "wait for completions",
    "io_uring_enter": "hand over the submissions and wait for completions",
}

CALLS = {
    "socket": "make a socket",
    "connect": "open a connection",
    "accept": "take a new connection",
    "getsockname": "ask for the local address",
    "getpeername": "ask for the client's address",
    "getsockopt": "ask about the socket",
    "setsockopt": "set an option of the socket",
    "fcntl": "ask about the descriptor, or change it",
    "ioctl": "ask about the descriptor, or change it",
    "shutdown": "end the connection but keep the descriptor",
    "close": "give back the descriptor",
    "openat": "open a file or folder",
    "dup3": "make one descriptor a copy of another",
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
    "rt_sigprocmask": "choose which signals must wait",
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
    "TCP_INFO": "ask for the state of the connection",
    "F_GETFL": "ask for the descriptor's flags",
    "F_SETFL": "set the descriptor's flags",
    "SO_RCVTIMEO": "limit how long a receive may block",
    "SO_SNDTIMEO": "limit how long a send may block",
    "SHUT_WR": "send the FIN, but go on receiving",
    "SHUT_RDWR": "end every wait on the socket, but keep the descriptor",
    "FUTEX_WAIT": "sleep until another thread wakes us",
    "FUTEX_WAKE": "wake another thread",
}

# Calls whose arguments make the usual words untrue. The first pattern that fits counts.
ONLY_ASKS = "ask what is ready, without waiting"
BY_ARGUMENTS = {
    r"getsockopt\(\d+<listener>.*TCP_INFO": "ask how many connections wait to be accepted",
    r"recv\w*\(.*MSG_PEEK": "look at the input, and leave it unread",
    r"openat2\((?!.*RESOLVE_(BENEATH|IN_ROOT))": CALLS["openat"],
    r"clone3?\((?!.*CLONE_THREAD)|v?fork\(": "start a process",
    r"mmap\(.*MAP_STACK": "reserve addresses for a new thread's stack",
    r"mmap\((?!.*MAP_ANONYMOUS)": "map a file into memory",
    r"mprotect\((?!.*PROT_WRITE)": "limit what may be done with memory",
    r"madvise\((?!.*MADV_(DONTNEED|FREE))": "say how memory will be used",
    r"(poll|epoll_p?wait)\(.*\], \d+, 0\b": ONLY_ASKS,
    r"(ppoll|select|pselect6|epoll_pwait2)\(.*\{tv_sec=0, tv_[nu]sec=0\}": ONLY_ASKS,
    r"(io_p?getevents\([^,]*|io_uring_enter\([^,]*, 0), 0,": "collect completions, without waiting",
    r"io_uring_enter\([^,]*, 0,": WAITS["io_getevents"],
    r"io_uring_enter\([^,]*, \d+, 0,": "hand over the submissions, without waiting",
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
    ("write", "eventfd"): "wake a loop, if it is waiting",
    ("write", "output"): "print",
    ("write", "client"): "send the reply",
    ("write", "worker"): "send the job",
}


def is_wait(name: str) -> bool:
    return FAMILY.get(name, name) in WAITS


def purpose(name: str, subject: str, keyword: str = "") -> str:
    """`subject` is the role of the call's main descriptor."""
    family = FAMILY.get(name, name)
    if keyword in BY_KEYWORD:
        return BY_KEYWORD[keyword]
    return WAITS.get(family) or TRANSFERS.get((family, subject)) or CALLS.get(family, "")


def by_arguments(name: str, arguments: str) -> str:
    """Nothing, if the usual words will do. The arguments must be without their strings."""
    text = f"{name}({arguments}"
    return next((words for pattern, words in BY_ARGUMENTS.items() if re.match(pattern, text)), "")


def why_not_now(name: str, has_slept: bool) -> str:
    """What EAGAIN means. Nothing, where the recording cannot tell."""
    family = FAMILY.get(name, name)
    if family == "futex":
        return "the value has changed, so there is no need to sleep"
    lacks = {
        "accept": "no connection is waiting",
        "read": "nothing there yet",
        "write": "no room yet",
        "sendfile": "no room yet",
    }
    if family not in lacks:
        return ""
    return "the socket's time limit has passed" if has_slept else lacks[family]
