#pragma once

#include <mutex>
#include <unordered_map>

#include "parser.hpp"

// The data. Any thread may call it.
class Store {
 public:
  static constexpr std::size_t max_keys = 10'000;

  std::string execute(const std::string& name, const Words& words) {
    const std::size_t arguments = words.size() - 1;
    const std::lock_guard lock(mutex_);
    if (name == "PING" && arguments == 0) return "+PONG\r\n";
    if (name == "PING") return arguments == 1 ? bulk(words[1]) : usage("PING [text]");
    if (name == "ECHO") return arguments == 1 ? bulk(words[1]) : usage("ECHO text");
    if (name == "GET") return arguments == 1 ? get(words[1]) : usage("GET key");
    if (name == "SET") return arguments == 2 ? set(words[1], words[2]) : usage("SET key value");
    if (name == "DEL") return arguments >= 1 ? del(words) : usage("DEL key...");
    return "-ERR unknown command '" + name + "'\r\n";  // Clients look for these words.
  }

 private:
  std::string get(const std::string& key) const {
    const auto found = values_.find(key);
    return found == values_.end() ? "$-1\r\n" : bulk(found->second);
  }

  std::string set(const std::string& key, const std::string& value) {
    if (values_.size() == max_keys && !values_.contains(key)) return "-ERR store full\r\n";
    values_[key] = value;
    return "+OK\r\n";
  }

  std::string del(const Words& words) {
    std::size_t deleted = 0;
    for (std::size_t i = 1; i < words.size(); ++i) deleted += values_.erase(words[i]);
    return ':' + std::to_string(deleted) + "\r\n";
  }

  static std::string bulk(const std::string& text) {
    return '$' + std::to_string(text.size()) + "\r\n" + text + "\r\n";
  }

  static std::string usage(const std::string& form) {
    return "-ERR wrong number of arguments; expected " + form + "\r\n";
  }

  std::mutex mutex_;
  std::unordered_map<std::string, std::string> values_;
};
