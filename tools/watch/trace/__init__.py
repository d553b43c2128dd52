"""./ladder trace: the system calls of one request."""
