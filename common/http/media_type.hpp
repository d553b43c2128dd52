#pragma once

#include <string_view>

namespace ladder::http {

/// The Content-Type for a file, by its extension in any letter case.
std::string_view media_type(std::string_view path);

}  // namespace ladder::http
