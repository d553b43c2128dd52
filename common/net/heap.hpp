#pragma once

/// \file
/// When glibc's malloc gives freed memory back to the kernel. Any thread may call these.

namespace ladder {

/// By default glibc gives back any 128 KiB that is free. A stage that makes a buffer for each read
/// would then pay for fresh, zeroed pages on most requests. This makes it keep them.
void keep_freed_memory();

/// Has the next return_freed_memory() include all of this thread's heap.
void include_this_threads_heap() noexcept;

/// Gives back what is free now.
void return_freed_memory() noexcept;

}  // namespace ladder
