#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "net/clock.hpp"

namespace CLI {
class App;
}

namespace ladder {

/// Adds flags to a command. A name starts with `--`, and users may type it in any case.
///
/// Each `value` holds the default, receives what the user gave, and must last until the command
/// line has been read. A value that does not fit is bad usage, and so are two values for one flag.
class Flags {
 public:
  void flag(const std::string& name, bool& value, const std::string& help);
  void text(const std::string& name, const std::string& placeholder, std::string& value,
            const std::string& help);
  /// The same, for a flag with no default.
  void text(const std::string& name, const std::string& placeholder,
            std::optional<std::string>& value, const std::string& help);
  /// Any number of texts, in order. The user repeats the flag, or puts commas between them.
  void texts(const std::string& name, const std::string& placeholder,
             std::vector<std::string>& values, const std::string& help);
  /// One of `choices`, which are in lower case. The first is the default.
  void choice(const std::string& name, std::string& value, const std::vector<std::string>& choices,
              const std::string& help);
  /// Any of `choices`. The user repeats the flag, or puts commas between them.
  void several(const std::string& name, std::set<std::string>& values,
               const std::vector<std::string>& choices, const std::string& help);
  void number(const std::string& name, std::size_t& value, std::size_t least, std::size_t most,
              const std::string& help);
  /// Bytes, with an optional K, M or G for a power of 1,024.
  void size(const std::string& name, std::size_t& value, std::size_t least, std::size_t most,
            const std::string& help);
  /// Seconds, from 0.001 to a week.
  void seconds(const std::string& name, Duration& value, const std::string& help);

 private:
  friend class CommandLine;
  explicit Flags(std::shared_ptr<CLI::App> app) : app_(std::move(app)) {}

  std::shared_ptr<CLI::App> app_;
};

}  // namespace ladder
