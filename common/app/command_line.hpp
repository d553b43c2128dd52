#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "app/flags.hpp"

namespace ladder {

/// A program's flags, or those of one of its commands. A thin wrapper around CLI11, which is too
/// slow to compile for more than one source file to include it.
class CommandLine : public Flags {
 public:
  /// `--version` names `product`, or without one the program.
  CommandLine(const std::string& program, const std::string& description,
              const std::string& product = "");

  /// Adds a command. If there are any, the user must give exactly one, in any case.
  CommandLine command(const std::string& name, const std::string& description);
  std::vector<CommandLine> commands() const;
  /// After parse(), whether the user gave this command.
  bool given() const;
  /// After parse(), whether the user gave this flag.
  bool given(const std::string& name) const;

  /// An argument without a flag, which the user may leave out.
  void argument(const std::string& name, std::optional<std::string>& value,
                const std::string& help);
  /// The name of a file. It cannot be empty, so an empty `value` means that it was not given.
  void file(const std::string& name, std::string& value, const std::string& help);
  /// Sizes with commas between them.
  void sizes(const std::string& name, std::vector<std::size_t>& values, std::size_t least,
             std::size_t most, const std::string& help);

  /// Returns false if it printed the help or the version, and the program has no more to do.
  /// Throws UsageError.
  bool parse(int argc, const char* const* argv);

 private:
  explicit CommandLine(std::shared_ptr<CLI::App> app) : Flags(std::move(app)) {}
};

}  // namespace ladder
