#include "app/command_line.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <CLI/CLI.hpp>

#include <algorithm>

#include "app/quantities.hpp"
#include "net/error.hpp"

namespace ladder {
namespace {

using Texts = std::vector<std::string>;

// Adds a flag that may be given several times. `read` gets the text of each.
void add_repeated_option(CLI::App& app, const std::string& name, const std::string& placeholder,
                         const std::string& initial, const std::string& help,
                         const std::function<void(const Texts&)>& read) {
  const CLI::callback_t callback = [read](const Texts& texts) {
    read(texts);
    return true;
  };
  app.add_option(name, callback, help)->type_name(placeholder)->default_str(initial)->take_all();
}

// Adds a flag that has one value. Of two different values, one could not be obeyed.
void add_option(CLI::App& app, const std::string& name, const std::string& placeholder,
                const std::string& initial, const std::string& help,
                const std::function<void(const std::string&)>& read) {
  add_repeated_option(app, name, placeholder, initial, help, [name, read](const Texts& texts) {
    for (const std::string& text : texts) {
      if (text == texts.front()) continue;
      throw UsageError(
          fmt::format("{} is given twice, as '{}' and '{}'; give one", name, texts.front(), text));
    }
    read(texts.front());
  });
}

[[noreturn]] void reject(const std::string& name, const std::string& text,
                         const std::string& wanted) {
  throw UsageError(fmt::format("{} cannot be '{}'; give {}", name, text, wanted));
}

std::string joined(const Texts& choices) {
  return fmt::format("{}", fmt::join(choices, "|"));
}

std::string read_choice(const std::string& name, const std::string& text, const Texts& choices) {
  std::string choice = CLI::detail::to_lower(CLI::detail::trim_copy(text));
  if (std::ranges::find(choices, choice) == choices.end()) reject(name, text, joined(choices));
  return choice;
}

std::size_t read_size(const std::string& name, const std::string& text, std::size_t least,
                      std::size_t most) {
  const std::optional size = parse_size(text);
  if (size && *size >= least && *size <= most) return *size;
  reject(name, text,
         fmt::format("a whole number of bytes from {} to {} (K, M and G are allowed)",
                     format_size(least), format_size(most)));
}

}  // namespace

CommandLine::CommandLine(const std::string& program, const std::string& description,
                         const std::string& product)
    : Flags(std::make_shared<CLI::App>(description, program)) {
  app_->ignore_case();
  app_->option_defaults()->ignore_case();
  app_->require_subcommand(0, 1);
  app_->set_version_flag("--version", (product.empty() ? program : product) + " " LADDER_VERSION);
}

CommandLine CommandLine::command(const std::string& name, const std::string& description) {
  return CommandLine(std::shared_ptr<CLI::App>(app_, app_->add_subcommand(name, description)));
}

std::vector<CommandLine> CommandLine::commands() const {
  std::vector<CommandLine> all;
  for (CLI::App* command : app_->get_subcommands(nullptr)) {
    all.push_back(CommandLine(std::shared_ptr<CLI::App>(app_, command)));
  }
  return all;
}

bool CommandLine::given() const {
  return app_->parsed();
}

bool CommandLine::given(const std::string& name) const {
  return app_->count(name) > 0;
}

void Flags::flag(const std::string& name, bool& value, const std::string& help) {
  // CLI11 reads `--log` as `--log=true`, and would let a later `--log=false` undo it.
  app_->add_flag(name, value, help)->each([name](const std::string& text) {
    if (text != "true") reject(name, text, "the flag alone, or leave it out");
  });
}

void Flags::text(const std::string& name, const std::string& placeholder, std::string& value,
                 const std::string& help) {
  add_option(*app_, name, placeholder, value, help,
             [&value](const std::string& text) { value = text; });
}

void Flags::text(const std::string& name, const std::string& placeholder,
                 std::optional<std::string>& value, const std::string& help) {
  add_option(*app_, name, placeholder, "", help,
             [&value](const std::string& text) { value = text; });
}

void Flags::texts(const std::string& name, const std::string& placeholder,
                  std::vector<std::string>& values, const std::string& help) {
  const std::string initial = fmt::format("{}", fmt::join(values, ","));
  add_repeated_option(*app_, name, placeholder, initial, help, [&values](const Texts& given) {
    values.clear();
    for (const std::string& text : given) {
      for (const std::string& part : CLI::detail::split(text, ',')) {
        values.push_back(CLI::detail::trim_copy(part));
      }
    }
  });
}

void CommandLine::argument(const std::string& name, std::optional<std::string>& value,
                           const std::string& help) {
  app_->add_option_function<std::string>(
      name, [&value](const std::string& text) { value = text; }, help);
}

void CommandLine::file(const std::string& name, std::string& value, const std::string& help) {
  add_option(*app_, name, "FILE", value, help, [=, &value](const std::string& text) {
    if (text.empty()) reject(name, text, "the name of a file");
    value = text;
  });
}

void Flags::choice(const std::string& name, std::string& value,
                   const std::vector<std::string>& choices, const std::string& help) {
  value = choices.front();
  add_option(*app_, name, joined(choices), value, help,
             [=, &value](const std::string& text) { value = read_choice(name, text, choices); });
}

void Flags::several(const std::string& name, std::set<std::string>& values,
                    const std::vector<std::string>& choices, const std::string& help) {
  add_repeated_option(*app_, name, joined(choices), "", help, [=, &values](const Texts& texts) {
    values.clear();
    for (const std::string& text : texts) {
      for (const std::string& part : CLI::detail::split(text, ',')) {
        values.insert(read_choice(name, part, choices));
      }
    }
  });
}

void Flags::number(const std::string& name, std::size_t& value, std::size_t least, std::size_t most,
                   const std::string& help) {
  add_option(*app_, name, "N", std::to_string(value), help, [=, &value](const std::string& text) {
    const std::optional number = parse_number(text);
    if (!number || *number < least || *number > most) {
      reject(name, text, fmt::format("a whole number from {} to {}", least, most));
    }
    value = *number;
  });
}

void Flags::size(const std::string& name, std::size_t& value, std::size_t least, std::size_t most,
                 const std::string& help) {
  add_option(*app_, name, "SIZE", format_size(value), help,
             [=, &value](const std::string& text) { value = read_size(name, text, least, most); });
}

void CommandLine::sizes(const std::string& name, std::vector<std::size_t>& values,
                        std::size_t least, std::size_t most, const std::string& help) {
  std::string initial;
  for (const std::size_t value : values)
    initial += (initial.empty() ? "" : ",") + format_size(value);
  add_option(*app_, name, "SIZE,...", initial, help, [=, &values](const std::string& text) {
    values.clear();
    for (const std::string& part : CLI::detail::split(text, ',')) {
      values.push_back(read_size(name, CLI::detail::trim_copy(part), least, most));
    }
  });
}

void Flags::seconds(const std::string& name, Duration& value, const std::string& help) {
  const std::string initial = fmt::format("{:g}", std::chrono::duration<double>(value).count());
  add_option(*app_, name, "S", initial, help, [=, &value](const std::string& text) {
    const std::optional time = parse_seconds(text);
    if (!time) reject(name, text, "a number of seconds from 0.001 to 604800");
    value = *time;
  });
}

bool CommandLine::parse(int argc, const char* const* argv) {
  std::vector<std::string> commands;
  for (const CLI::App* command : app_->get_subcommands(nullptr)) {
    commands.push_back(command->get_name());
  }
  const auto require_command = [&] {
    if (commands.empty() || !app_->get_subcommands().empty()) return;
    throw UsageError(fmt::format("{}give a command first: {} (see --help)",
                                 argc > 1 ? fmt::format("'{}' is not a command; ", argv[1]) : "",
                                 fmt::join(commands, " or ")));
  };

  // CLI11 takes this word for the end of a command, and drops it.
  for (int i = 1; i < argc && std::string_view(argv[i]) != "--"; ++i) {
    if (std::string_view(argv[i]) == "++") throw UsageError("put -- before the argument '++'");
  }

  try {
    app_->parse(argc, argv);
  } catch (const CLI::Success& request) {
    app_->exit(request);
    return false;
  } catch (const CLI::ParseError& error) {
    require_command();
    throw UsageError(fmt::format("{} (see --help)", error.what()));
  }
  require_command();
  return true;
}

}  // namespace ladder
