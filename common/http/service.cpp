#include "http/service.hpp"

#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "http/built_in_page.hpp"
#include "http/directory.hpp"
#include "http/file_cache.hpp"
#include "http/http_session.hpp"

namespace ladder::http {
namespace {

class HttpService final : public Service {
 public:
  HttpService(Settings settings, std::unique_ptr<FileSource> files)
      : settings_(std::move(settings)), files_(std::move(files)) {}

  // No HTTP connection makes output for another, so none needs waking.
  std::unique_ptr<Session> open_session(Waker /*waker*/) override {
    return std::make_unique<HttpSession>(settings_, files_for_this_thread());
  }

 private:
  FileSource& files_for_this_thread() {
    if (settings_.cache_bytes == 0) return *files_;
    const std::lock_guard lock(mutex_);
    const auto thread = std::this_thread::get_id();
    return caches_.try_emplace(thread, *files_, settings_.cache_bytes).first->second;
  }

  const Settings settings_;
  const std::unique_ptr<FileSource> files_;
  std::mutex mutex_;  // guards the map; each cache is its own thread's
  std::map<std::thread::id, FileCache> caches_;
};

}  // namespace

std::unique_ptr<Service> make_service(const Settings& settings) {
  if (!settings.root) return make_service(settings, std::make_unique<BuiltInPage>());
  return make_service(settings, std::make_unique<Directory>(*settings.root));
}

std::unique_ptr<Service> make_service(const Settings& settings, std::unique_ptr<FileSource> files) {
  return std::make_unique<HttpService>(settings, std::move(files));
}

}  // namespace ladder::http
