if(TARGET ladder_uring AND liburing_VERSION VERSION_GREATER_EQUAL 2.3)
  ladder_stage(ladder_uring)
else()
  ladder_leave_out(06-io-uring-tuned "liburing 2.3 or later is missing; install liburing-dev \
from Debian 12, Ubuntu 24.04 or later, or use stage 05")
endif()
