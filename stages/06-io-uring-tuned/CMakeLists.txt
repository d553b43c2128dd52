ladder_liburing_has(io_uring_submit_and_get_events LADDER_HAS_LIBURING_2_3)
if(TARGET ladder_uring AND LADDER_HAS_LIBURING_2_3)
  ladder_stage(ladder_uring)
else()
  ladder_leave_out(06-io-uring-tuned "liburing 2.3 or later is missing; install liburing-dev \
from Debian 12, Ubuntu 24.04 or later, or use stage 05")
endif()
