#pragma once

// The context fields of application events. A channel records those whose bits it has set, in
// this order, between each record's header and its fields. Lean: libtracer uses it too.

#include <tracer/abi/event.h>

#include <array>
#include <cstdint>

namespace tracer {

struct UserContext {
  const char* name;
  tracer_type type;
  uint8_t size;
};

constexpr std::array<UserContext, 10> user_contexts{{
    {"vpid", TRACER_TYPE_I32, 4},
    {"vtid", TRACER_TYPE_I32, 4},
    {"procname", TRACER_TYPE_CHAR, 16},
    {"vuid", TRACER_TYPE_U32, 4},
    {"vgid", TRACER_TYPE_U32, 4},
    {"pthread_id", TRACER_TYPE_U64, 8},
    {"pid_ns", TRACER_TYPE_U64, 8},
    {"mnt_ns", TRACER_TYPE_U64, 8},
    {"cgroup_ns", TRACER_TYPE_U64, 8},
    {"ip", TRACER_TYPE_POINTER, 8},
}};

// Released programs give their filters these ten, and then the CPU's number.
static_assert(user_contexts.size() == 10, "a new context needs a new protocol version");

constexpr uint32_t namespace_contexts = 0b111U << 6U;
constexpr uint32_t ip_context = 1U << 9U;

}  // namespace tracer
