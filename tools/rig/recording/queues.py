"""Finds the operations of AIO and io_uring among strace's calls."""

import re
import select
from dataclasses import dataclass, replace

from tools.rig.recording.strace import Call

# In the order of enum io_uring_op, which is part of the kernel's interface.
RING_OPERATIONS = """
    nop readv writev fsync read_fixed write_fixed poll_add poll_remove sync_file_range sendmsg
    recvmsg timeout timeout_remove accept async_cancel link_timeout connect fallocate openat close
    files_update statx read write fadvise madvise send recv openat2 epoll_ctl splice
    provide_buffers remove_buffers tee shutdown renameat unlinkat mkdirat symlinkat linkat msg_ring
    fsetxattr setxattr fgetxattr getxattr socket uring_cmd send_zc sendmsg_zc
"""
AIO_OPERATIONS = {0: "pread", 1: "pwrite", 2: "fsync", 5: "poll", 7: "preadv", 8: "pwritev"}
# The bit of a submission's ioprio that asks for many completions.
MULTISHOT = {"accept": 1, "recv": 2, "recvmsg": 2}
TIMEOUT_UPDATE = 2  # The bit of its flags that makes a timeout_remove move the timeout instead.
IOSQE_CQE_SKIP_SUCCESS = 1 << 6
IORING_CQE_F_MORE = 1 << 1
POLL_BITS = ("POLLIN", "POLLOUT", "POLLERR", "POLLHUP", "POLLRDHUP")
# What ring_notes.cpp writes.
NOTE = re.compile(r'([^,]+), "(sqe|cqe|late|aio) (\w+) ([-\d ]+)", \d+, -1')


@dataclass(frozen=True)
class Submission:
    key: str  # Its completion has the same.
    name: str
    descriptor: str
    fields: str  # As text.
    multishot: bool = False
    silent: bool = False  # It has no completion unless it fails.


@dataclass(frozen=True)
class Completion:
    key: str
    result: int
    more: bool = False  # The operation goes on.
    is_late: bool = False  # It came between two calls.


def poll_bits(result: int) -> str:
    """The result of a poll operation, such as POLLIN|POLLHUP."""
    return "|".join(name for name in POLL_BITS if result & getattr(select, name))


def is_note(call: Call) -> bool:
    """Whether the call is not the server's, but our way to show strace a queue's entry."""
    return call.name == "pwrite64" and NOTE.fullmatch(call.arguments) is not None


def lasting_until_noted(calls: list[Call]) -> list[Call]:
    """Lets each io_uring_enter last until its completions are noted, which is when the server goes
    on. One may arrive during those notes, and must not seem to be there before its cause.
    """
    result = list(calls)
    latest: dict[int, int] = {}  # By thread, the index of an io_uring_enter that has just returned.
    for index, call in enumerate(calls):
        if call.name == "io_uring_enter":
            latest[call.thread] = index
        elif not is_note(call) or '"cqe ' not in call.arguments:
            latest.pop(call.thread, None)
        elif (enter := latest.get(call.thread)) is not None:
            result[enter] = replace(result[enter], end=call.start)
    return result


def submissions(call: Call) -> list[Submission]:
    if call.name == "io_submit":
        block = r"\{(aio_data=(\w+),.*?IOCB_CMD_(\w+),.*?aio_fildes=([^,}]+).*?)\}(?=, \{aio_|\]|$)"
        found = re.findall(block, call.without_strings)
        # A block whose data is 0 has had a note.
        return [Submission(key, op.lower(), on, text) for text, key, op, on in found if key != "0"]
    note = NOTE.fullmatch(call.arguments)
    if not note or note[2] in ("cqe", "late"):
        return []
    if note[2] == "aio":
        opcode, length = map(int, note[4].split())
        name = AIO_OPERATIONS.get(opcode, f"opcode {opcode}")
        fields = (
            f"aio_lio_opcode=IOCB_CMD_{name.upper()}, aio_fildes={note[1]}, aio_nbytes={length}"
        )
        return [Submission(note[3], name, note[1], fields)]
    opcode, kind, length, flags = map(int, note[4].split())
    name = dict(enumerate(RING_OPERATIONS.split())).get(opcode, f"opcode {opcode}")
    fields = f"opcode=IORING_OP_{name.upper()}, fd={note[1]}, len={length}, flags={flags:#x}"
    if name == "timeout_remove" and kind & TIMEOUT_UPDATE:
        name = "timeout_update"
    multishot, silent = kind & MULTISHOT.get(name, 0), flags & IOSQE_CQE_SKIP_SUCCESS
    fields += f", user_data=0x{note[3]}"
    return [Submission(note[3], name, note[1], fields, bool(multishot), bool(silent))]


def completions(call: Call) -> list[Completion]:
    if (note := NOTE.fullmatch(call.arguments)) and note[2] in ("cqe", "late"):
        result, flags = map(int, note[4].split())
        return [Completion(note[3], result, bool(flags & IORING_CQE_F_MORE), note[2] == "late")]
    found = re.findall(r"\{data=(\w+), obj=(\w+), res=(-?\d+)", call.without_strings)
    return [Completion(block if key == "0" else key, int(result)) for key, block, result in found]
