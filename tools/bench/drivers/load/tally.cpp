#include "tally.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

namespace ladder::load {
namespace {

constexpr std::array<std::size_t, 11> thousandths{100, 250, 500, 750, 900, 950,
                                                  980, 990, 995, 998, 999};
constexpr std::size_t least_above = 10;

double in_microseconds(Duration time) {
  return std::chrono::duration<double, std::micro>(time).count();
}

}  // namespace

void Samples::add(Duration time) {
  microseconds_.push_back(static_cast<float>(in_microseconds(time)));
}

std::string Samples::to_json(const std::string& prefix) const {
  if (microseconds_.empty()) return "";
  std::vector<float> sorted(microseconds_.begin(), microseconds_.end());
  std::ranges::sort(sorted);
  const std::size_t count = sorted.size();
  const double mean =
      std::accumulate(sorted.begin(), sorted.end(), 0.0) / static_cast<double>(count);
  std::string json =
      fmt::format(R"("{0}mean_us":{1:.1f},"{0}max_us":{2:.1f},)", prefix, mean, sorted.back());
  for (const std::size_t part : thousandths) {
    const std::size_t rank = (count * part + 999) / 1000;
    if (count - rank < least_above) break;
    const std::size_t name = part % 10 == 0 ? part / 10 : part;  // p99, and p999 for 99.9%
    json += fmt::format(R"("{}p{}_us":{:.1f},)", prefix, name, sorted[rank - 1]);
  }
  return json;
}

std::string Tally::to_json() const {
  std::string json = usual.to_json("") + slow.to_json("slow_") + lag.to_json("lag_");
  if (cut_off) json += fmt::format(R"("cut_off_us":{:.1f},)", in_microseconds(*cut_off));
  json += fmt::format(R"("due":{},"sent":{},"waited":{},"right":{},"right_in_time":{},)", due, sent,
                      waited, right, right_in_time);
  json += fmt::format(R"("refused":{},"gave_up":{},"unsent":{},"samples":{},)", refused, gave_up,
                      unsent, usual.size());
  json += fmt::format(R"("looks":{},"seen_in_all":{},)", looks, seen_in_all);
  json += fmt::format(R"("length_us":{:.0f},"elapsed_us":{:.0f},"busy_us":{:.0f})",
                      in_microseconds(length), in_microseconds(elapsed), in_microseconds(busy));
  return "{" + json + "}\n";
}

}  // namespace ladder::load
