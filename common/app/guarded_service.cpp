#include "app/guarded_service.hpp"

#include <new>

#include "net/ended_session.hpp"
#include "net/spare_memory.hpp"

namespace ladder {
namespace {

class GuardedService final : public Service {
 public:
  explicit GuardedService(std::unique_ptr<Service> inner) : inner_(std::move(inner)) {}

  std::unique_ptr<Session> open_session(Waker waker) override {
    try {
      std::unique_ptr<Session> session = inner_->open_session(std::move(waker));
      if (has_spare_memory(spare_bytes_to_serve)) return session;
    } catch (const std::bad_alloc&) {
      return std::make_unique<EndedSession>();
    }
    return std::make_unique<EndedSession>();
  }

  std::unique_ptr<Service> for_one_thread() override {
    std::unique_ptr<Service> part = inner_->for_one_thread();
    return part ? guard_against_lack_of_memory(std::move(part)) : nullptr;
  }

 private:
  const std::unique_ptr<Service> inner_;
};

}  // namespace

std::unique_ptr<Service> guard_against_lack_of_memory(std::unique_ptr<Service> inner) {
  return std::make_unique<GuardedService>(std::move(inner));
}

}  // namespace ladder
