#include "sessiond/triggers/match.h"

#include <nlohmann/json.hpp>

namespace tracer::sessiond::triggers {

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace tracer::sessiond::triggers
