#pragma once

#include <cstdint>
#include <string_view>

namespace tracer {

// FNV-1a. Applications and daemons of different ages must agree on it. Lean.
constexpr uint64_t empty_hash = 0xcbf29ce484222325;

constexpr uint64_t hash_byte(uint64_t hash, char byte) {
  return (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
}

constexpr uint64_t hash_bytes(std::string_view bytes) {
  uint64_t hash = empty_hash;
  for (const char byte : bytes) hash = hash_byte(hash, byte);
  return hash;
}

}  // namespace tracer
