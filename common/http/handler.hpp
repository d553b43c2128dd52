#pragma once

#include <string>
#include <string_view>

#include "http/file_source.hpp"
#include "http/reply.hpp"
#include "http/request.hpp"
#include "http/status.hpp"

namespace ladder::http {

/// Writes the answer to a well-formed request into a new `reply`, all but Reply::finish(). The
/// reply keeps no view into the request.
void answer(const Request& request, FileSource& files, Reply& reply);

/// The same for a request that is refused.
void refuse(const Refusal& refusal, Reply& reply);

/// The start of a 200 reply with this file, which is the same for every request.
std::string prepare_head(std::string_view path, const File& file);

}  // namespace ladder::http
