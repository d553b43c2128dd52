# The script `ubuntu` adds this to the end of its Python's os.py.


def _checked_call(name, *arguments):
    import ctypes

    result = getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name} failed")
    return result


def pidfd_open(pid, flags=0):
    return _checked_call("pidfd_open", pid, flags)


def memfd_create(name, flags=1):  # MFD_CLOEXEC
    return _checked_call("memfd_create", name.encode(), flags)
