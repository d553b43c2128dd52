#pragma once

#include <optional>
#include <xenium/reclamation/hazard_pointer.hpp>

/// Without a lock, a thread that unlinks an object cannot tell who is still looking at it. So a
/// reader first announces the address in a *hazard pointer*, and a writer, instead of deleting,
/// *retires* the object. Each thread deletes its retired objects in batches, passing over any that
/// are announced. A stalled thread thus holds back only the few that it has announced.
namespace ladder::sync {

using Reclaimer = xenium::reclamation::hazard_pointer<>::with<
    xenium::policy::allocation_strategy<xenium::reclamation::hp_allocation::dynamic_strategy<3>>>;

/// The base class of a `T` that can be retired.
template <typename T>
using Retirable = Reclaimer::enable_concurrent_ptr<T>;

template <typename T>
using Guard = typename Reclaimer::concurrent_ptr<T>::guard_ptr;

/// Announces an address for as long as it lives, and stays on its thread. The object may have been
/// deleted just before: it is safe only if the place that it was found in still holds it
/// afterwards.
template <typename T>
class Hazard {
 public:
  explicit Hazard(T* object) {
    if (object != nullptr) guard_.emplace(object);
  }

  T* get() const { return guard_ ? guard_->get() : nullptr; }
  T* operator->() const { return get(); }

 private:
  // Never a null Guard: on a thread that has had no other, its destructor follows a null pointer.
  std::optional<Guard<T>> guard_;
};

/// Takes over an object that no shared word leads to any more, and deletes it when that is safe.
template <typename T>
void retire(T* object) {
  Guard<T>(object).reclaim();
}

}  // namespace ladder::sync
