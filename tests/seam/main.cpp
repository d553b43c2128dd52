// Usage: ladder-seam [--gtest_...] ODD_SESSIONS STAGE [CERTIFICATE KEY]

#include <gtest/gtest.h>
#include <sysexits.h>

#include <iostream>

#include "harness/server.hpp"

int main(int argc, char** argv) try {
  using namespace ladder::conformance;
  testing::InitGoogleTest(&argc, argv);
  if (argc != 3 && argc != 5) {
    std::cerr << "usage: ladder-seam [--gtest_...] ODD_SESSIONS STAGE [CERTIFICATE KEY]\n";
    return 2;
  }
  subject.program = argv[1];
  subject.protocol = argv[2];  // the server's first argument, which for this one names the stage
  subject.mode = {{"--threads", "3"}};
  if (argc == 5) subject.mode.insert({{"--tls-cert", argv[3]}, {"--tls-key", argv[4]}});

  if (Server trial({}); !trial.wait_until_listening()) {
    std::cout << trial.standard_error();
    constexpr int skipped = 77;
    return trial.wait() == EX_UNAVAILABLE && !ladder::test::in_ci() ? skipped : 1;
  }
  return RUN_ALL_TESTS();
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
