// Concurrency Kit's ck_hp keeps the list of every thread's hazard pointers, and searches it.
#include "sync/hazard.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <system_error>
#include <vector>

// These leave out three inline functions that are not needed here, and are not valid C++.
#define CK_F_STACK_BATCH_POP_UPMC
#define CK_F_STACK_BATCH_POP_MPMC
#define CK_F_STACK_PUSH_MPNC
extern "C" {
#include <ck_hp.h>

// ThreadSanitizer cannot see the ordering inside ck, and is told of it through these. They are
// null in a program that is built without it.
[[gnu::weak]] void __tsan_acquire(void* address);
[[gnu::weak]] void __tsan_release(void* address);
}

namespace ladder::sync::hazards {
namespace {

void note_release(void* address) {
  if (__tsan_release != nullptr) __tsan_release(address);
}

void note_acquire(void* address) {
  if (__tsan_acquire != nullptr) __tsan_acquire(address);
}

using Destroy = void (*)(void*);

struct Retired {
  Retired(void* retired, Destroy function) : object(retired), destroy(function) {}

  void* object;
  Destroy destroy;
  unsigned domains_passed = 0;
  ck_hp_hazard_t link{};
};

// Hazard pointers that belong to one thread at a time. Other threads read them, so a Record is
// reused but never freed.
constexpr unsigned pointers_per_record = 4;
struct Record {
  ck_hp_record_t record;
  std::array<void*, pointers_per_record> pointers;
};

// ck_hp_reclaim() overruns its array if it finds more than CK_HP_CACHE announcements. So a Domain
// has no more hazard pointers than that, and a program with more threads gets more Domains.
struct Domain {
  static constexpr unsigned max_records = CK_HP_CACHE / pointers_per_record;

  Domain() {
    const auto pass = [](void* retired) { ++static_cast<Retired*>(retired)->domains_passed; };
    ck_hp_init(&state, pointers_per_record, 0, pass);
  }

  ck_hp_t state{};
  std::atomic<std::uint64_t> records = 0;
  Domain* next = nullptr;
};

// What a thread could not delete before it ended. The next thread to reclaim takes it over.
struct Orphans {
  std::vector<Retired> retired;
  Orphans* next = nullptr;
};

std::atomic<Domain*> all_domains = nullptr;
std::atomic<Orphans*> all_orphans = nullptr;

template <typename Node>
void push(std::atomic<Node*>& head, Node* node) {
  node->next = head;
  while (!head.compare_exchange_weak(node->next, node)) continue;
}

Record* take_record() {
  for (;;) {
    for (Domain* domain = all_domains; domain != nullptr; domain = domain->next) {
      if (ck_hp_record_t* used = ck_hp_recycle(&domain->state)) {
        note_acquire(used);
        return reinterpret_cast<Record*>(used);
      }
      if (domain->records++ < Domain::max_records) {
        auto* fresh = new Record;
        ck_hp_register(&domain->state, &fresh->record, fresh->pointers.data());
        return fresh;
      }
    }
    push(all_domains, new Domain);
  }
}

// Adds one to `domains_passed` of each object that no thread of this Domain has announced.
void search(Domain& domain, std::vector<Retired>& batch) {
  ck_hp_record_t searcher{.global = &domain.state};
  for (Retired& each : batch) ck_hp_retire(&searcher, &each.link, &each, each.object);
  ck_hp_reclaim(&searcher);
}

// One thread's hazard pointers and retired objects.
class ThreadState {
 public:
  void** take_pointer() {
    if (unused_.empty()) {
      unused_.reserve((records_.size() + 1) * pointers_per_record);
      for (void*& pointer : records_.emplace_back(take_record())->pointers) give_back(&pointer);
    }
    void** pointer = unused_.back();
    unused_.pop_back();
    return pointer;
  }

  void give_back(void** pointer) { unused_.push_back(pointer); }

  void retire(void* object, Destroy destroy) {
    retired_.emplace_back(object, destroy);
    if (retired_.size() >= reclaim_at_) reclaim();
  }

  void end() {
    reclaim();
    if (!retired_.empty()) push(all_orphans, new Orphans{std::move(retired_)});
    for (Record* each : records_) {
      note_release(each);
      ck_hp_unregister(&each->record);
    }
  }

 private:
  static constexpr std::size_t batch_size = 100;

  void reclaim() {
    // A destructor below may retire more objects, so these leave `retired_` first.
    std::vector<Retired> batch = std::exchange(retired_, std::move(spare_list_));
    for (Orphans* next = all_orphans.exchange(nullptr); next != nullptr;) {
      const std::unique_ptr<Orphans> orphans(std::exchange(next, next->next));
      batch.insert(batch.end(), orphans->retired.begin(), orphans->retired.end());
    }
    if (batch.empty()) return;

    // ck reads with plain loads, which ARM may reorder. The fences keep them after the stores that
    // unlinked the objects, and before the stores that destroy them.
    ck_pr_fence_memory();
    unsigned domains = 0;
    for (Domain* domain = all_domains; domain != nullptr; domain = domain->next, ++domains) {
      search(*domain, batch);
    }
    ck_pr_fence_acquire();

    for (const Retired& each : batch) {
      if (each.domains_passed == domains) {
        note_acquire(each.object);
        each.destroy(each.object);
      } else {
        retired_.emplace_back(each.object, each.destroy);
      }
    }
    batch.clear();
    spare_list_ = std::move(batch);

    // A search takes longer with more threads, so it must then free more objects.
    const std::size_t more_threads = (std::max(domains, 1U) - 1) * Domain::max_records;
    reclaim_at_ = retired_.size() + batch_size + more_threads;
  }

  std::vector<Record*> records_;
  std::vector<void**> unused_;
  std::vector<Retired> retired_;
  std::vector<Retired> spare_list_;  // empty; kept so that reclaim() need not allocate a new one
  std::size_t reclaim_at_ = batch_size;
};

thread_local ThreadState* this_threads_state = nullptr;

// A key's destructor runs after those of the thread_local objects, which may still use a channel.
pthread_key_t make_key() {
  pthread_key_t key{};
  const int error = pthread_key_create(&key, [](void* state) {
    const std::unique_ptr<ThreadState> ending(static_cast<ThreadState*>(state));
    ending->end();
    this_threads_state = nullptr;
  });
  if (error != 0) throw std::system_error(error, std::generic_category(), "pthread_key_create");
  return key;
}

ThreadState& thread_state() {
  if (this_threads_state == nullptr) [[unlikely]] {
    static const pthread_key_t key = make_key();
    this_threads_state = new ThreadState;
    pthread_setspecific(key, this_threads_state);
  }
  return *this_threads_state;
}

}  // namespace

// The store is sequentially consistent, so the caller's second look cannot come before it.
void** announce(const void* object) {
  void** pointer = thread_state().take_pointer();
  std::atomic_ref(*pointer).store(const_cast<void*>(object));
  return pointer;
}

void withdraw(void** pointer) noexcept {
  note_release(*pointer);
  std::atomic_ref(*pointer).store(nullptr, std::memory_order_release);
  this_threads_state->give_back(pointer);
}

void retire(void* object, Destroy destroy) {
  thread_state().retire(object, destroy);
}

}  // namespace ladder::sync::hazards
