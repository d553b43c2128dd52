#include "rig/stress.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <iostream>

namespace ladder::stress {
namespace {

// While one exists, every program that is started loads the shim.
class Preload {
 public:
  explicit Preload(const Fd& board_file)
      : shim_(checked(::open(shim_path().c_str(), O_RDONLY | O_CLOEXEC), "open the shim")) {
    // By descriptor, as LD_PRELOAD cannot hold a path with a space in it.
    ::setenv("LD_PRELOAD", path_of(shim_).c_str(), 1);
    ::setenv(board_variable, path_of(board_file).c_str(), 1);
    ::setenv("ASAN_OPTIONS", "verify_asan_link_order=0", 0);
  }
  Preload(const Preload&) = delete;
  ~Preload() { ::unsetenv("LD_PRELOAD"); }

 private:
  static std::filesystem::path shim_path() {
    return std::filesystem::read_symlink("/proc/self/exe").replace_filename("libstress-shim.so");
  }
  static std::string path_of(const Fd& file) {
    return fmt::format("/proc/{}/fd/{}", ::getpid(), file.get());
  }

  Fd shim_;
};

Board* map_board(const Fd& file) {
  checked(::ftruncate(file.get(), sizeof(Board)), "ftruncate");
  void* memory = ::mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) checked(-1, "mmap");
  return new (memory) Board{};
}

void raise_own_descriptor_limit() {
  rlimit limit{};
  checked(::getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
  limit.rlim_cur = limit.rlim_max;
  checked(::setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
}

}  // namespace

Stress::Stress()
    : dice(1),
      board_file_(checked(::memfd_create("board", MFD_CLOEXEC), "memfd_create")),
      board_(map_board(board_file_)) {
  board_->dice = std::uint64_t{seed()} << 32;
  raise_own_descriptor_limit();
  if (!is_http()) return;
  for (std::size_t item = 0; item < item_sizes.size(); ++item) {
    put(std::to_string(item), item_body(item));
  }
}

Stress::~Stress() {
  ::munmap(board_, sizeof(Board));
}

void Stress::open(const Flags& flags, const Restrictions& restrictions) {
  open_empty(flags, restrictions);
  if (!is_http()) worker_.emplace(server());
  witness_.emplace(server()).expect_progress();
  // Their sockets, and the file that the good client may be being sent.
  usual_descriptors_ += 2;
}

void Stress::open_empty(Flags flags, const Restrictions& restrictions) {
  // Nobody is to be rescued by a timeout.
  flags.insert({{"--max-connections", "1024"}, {"--timeout", "900"}});
  if (is_http()) flags.emplace("--root", root());
  checked(::sem_init(&board_->heap_wanted, 1, 0), "sem_init");
  board_->threads = 0;
  {
    const Preload preload(board_file_);
    start(flags, restrictions);
  }
  usual_descriptors_ = server().settled_descriptor_count();
  at_start_ = {usual_descriptors_, board_->threads, heap_bytes(), server().resident_bytes()};
}

Process& Stress::run_with_shim() {
  checked(::sem_init(&board_->heap_wanted, 1, 0), "sem_init");
  const Preload preload(board_file_);
  return run(server_command({}));
}

std::size_t Stress::heap_bytes() {
  if (sanitized) return 0;
  board_->heap_bytes = 0;
  checked(::sem_post(&board_->heap_wanted), "sem_post");
  wait_until("the shim reports the heap", [this] { return board_->heap_bytes > 0; });
  return board_->heap_bytes;
}

void Stress::wait_until_all_have_left() {
  server().wait_for_descriptor_count(usual_descriptors_);
}

std::size_t Stress::peak_growth() {
  return rise(at_start_.resident_bytes, number_after(server().proc("status"), "VmHWM:") * kib);
}

void Stress::expect_peak_within(std::size_t growth) {
  if (sanitized) return;
  EXPECT_LE(peak_growth(), growth);
}

void Stress::expect_recovery() {
  if (witness_) {
    witness_->expect_progress();
    witness_->stop();
  }
  if (worker_) worker_->dismiss();
  server().wait_for_descriptor_count(at_start_.descriptors);
  wait_until("the server is down to the threads that it began with",
             [this] { return board_->threads <= at_start_.threads; });
  server().settle();
  EXPECT_LE(rise(at_start_.heap_bytes, heap_bytes()), heap_allowance);
}

void Stress::TearDown() {
  try {
    if (!HasFailure() && at_start_.descriptors > 0 && !stopped_on_purpose) expect_recovery();
    if (witness_) witness_->stop();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
  if (HasFailure()) std::cout << "The seed was " << seed() << ".\n";
  Http::TearDown();
}

}  // namespace ladder::stress
