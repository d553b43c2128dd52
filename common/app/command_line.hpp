#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "net/clock.hpp"

namespace CLI {
class App;
}

namespace ladder {

/// A program's flags, or those of one of its commands. A thin cover over CLI11, which is too slow
/// to compile for more than one source file to include it.
///
/// Each `value` holds the default, receives what the user gave, and must outlive parse().
/// Commands, flags and choices may be typed in any case.
class CommandLine {
 public:
  CommandLine(const std::string& program, const std::string& description);

  /// Adds a command. If there are any, the user must give exactly one.
  CommandLine command(const std::string& name, const std::string& description);
  /// After parse(), whether the user gave this command.
  bool given() const;
  /// After parse(), whether the user gave this flag.
  bool given(const std::string& name) const;

  void flag(const std::string& name, bool& value, const std::string& help);
  void text(const std::string& name, const std::string& placeholder, std::string& value,
            const std::string& help);
  /// An argument without a flag, which the user may leave out.
  void argument(const std::string& name, std::optional<std::string>& value,
                const std::string& help);
  /// One of `choices`. The first is the default.
  void choice(const std::string& name, std::string& value, const std::vector<std::string>& choices,
              const std::string& help);
  void number(const std::string& name, std::size_t& value, std::size_t least, std::size_t most,
              const std::string& help);
  /// Bytes, with an optional K, M or G for a power of 1,024.
  void size(const std::string& name, std::size_t& value, std::size_t least, std::size_t most,
            const std::string& help);
  /// Sizes with commas between them.
  void sizes(const std::string& name, std::vector<std::size_t>& values, std::size_t least,
             std::size_t most, const std::string& help);
  /// Seconds, from 0.001 to a week.
  void seconds(const std::string& name, Duration& value, const std::string& help);

  /// Returns false if it printed the help or the version, and the program has no more to do.
  /// Throws UsageError.
  bool parse(int argc, const char* const* argv);

 private:
  explicit CommandLine(std::shared_ptr<CLI::App> app) : app_(std::move(app)) {}

  std::shared_ptr<CLI::App> app_;
};

}  // namespace ladder
