#pragma once

#include <nlohmann/json.hpp>

// Converts a structure to and from JSON by its members' names. A missing key keeps the member's
// default and an unknown one is ignored, so either side may be the newer.
#define TRACER_MEMBER_TO_JSON(member) json[#member] = value.member;
#define TRACER_MEMBER_FROM_JSON(member) \
  if (const auto found = json.find(#member); found != json.end()) found->get_to(value.member);
#define TRACER_SERIALIZE(Type, ...)                                                 \
  inline void to_json(nlohmann::json& json, const Type& value) {                    \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(TRACER_MEMBER_TO_JSON, __VA_ARGS__))   \
  }                                                                                 \
  inline void from_json(const nlohmann::json& json, Type& value) {                  \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(TRACER_MEMBER_FROM_JSON, __VA_ARGS__)) \
  }
#define TRACER_SERIALIZE_EMPTY(Type)                                                          \
  inline void to_json(nlohmann::json& json, const Type&) { json = nlohmann::json::object(); } \
  inline void from_json(const nlohmann::json&, Type&) {}
