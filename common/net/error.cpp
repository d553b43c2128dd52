#include "net/error.hpp"

#include <cerrno>
#include <system_error>

namespace ladder {

std::string error_text(int error) {
  return std::generic_category().message(error);
}

int check(int result, std::string_view what) {
  if (result >= 0) return result;
  const int error = errno;
  throw std::system_error(error, std::generic_category(), std::string(what));
}

}  // namespace ladder
