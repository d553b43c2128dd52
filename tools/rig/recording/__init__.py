"""What a server did: `tracer` runs it under strace, and `reader` makes the `model` of its calls."""
