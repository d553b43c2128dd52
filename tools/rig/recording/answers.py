"""Some calls return 0, and write their real answer into an argument."""

import re
import struct

from tools.rig.recording.model import some
from tools.rig.recording.strace import STRING, Call

# The start of struct tcp_info, which strace prints as a string: tcpi_state, and tcpi_unacked.
TCP_INFO = struct.Struct("=B23xI")
TCP_LISTEN = 10
COUNTS = {"FIONREAD": "waiting", "SIOCOUTQ": "not acknowledged"}


def of(call: Call) -> str:
    """In words, or nothing if the call has no such answer."""
    if info := _tcp_info(call):
        state, unacked = info
        # For a listener, Linux puts the length of its queue into that field.
        if state == TCP_LISTEN:
            return f"{some(unacked, 'connection')} waiting"
        return f"{some(unacked, 'segment')} not acknowledged"
    if call.result != "0":
        return ""
    if call.keyword in COUNTS and (count := re.search(r"\[(\d+)\]$", call.arguments)):
        return f"{some(int(count[1]), 'byte')} {COUNTS[call.keyword]}"
    if call.name == "getsockopt" and (value := re.search(r", \[(\w+)\], \[\d+\]$", call.arguments)):
        return f"the value is {value[1]}"
    return ""


def decoded_arguments(call: Call) -> str:
    if info := _tcp_info(call):
        return re.sub(rf"{STRING}\.*", f"{{tcpi_unacked={info[1]}, ...}}", call.arguments)
    return call.arguments


def _tcp_info(call: Call) -> tuple[int, int] | None:
    if call.name != "getsockopt" or call.keyword != "TCP_INFO":
        return None
    text = re.search(STRING, call.arguments)
    data = text[0][1:-1].encode().decode("unicode_escape").encode("latin-1") if text else b""
    return TCP_INFO.unpack_from(data) if len(data) >= TCP_INFO.size else None
