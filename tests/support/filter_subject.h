#pragma once

// An application's event with a field of each kind, and both ways of filtering it.

#include <sys/mman.h>

#include <array>
#include <cstring>

#include "lib/arch/jit/jit.h"
#include "lib/filter/application.h"
#include "lib/filter/arguments.h"
#include "lib/filter/interpreter.h"

namespace tracer::test {

struct FilterSubject {
  struct [[gnu::packed]] Arguments {
    int8_t tiny = -1;
    uint8_t byte = 255;
    int16_t small = -300;
    uint16_t port = 8080;
    int32_t number = 23;
    uint32_t size = 4096;
    tracer_slice name{};
    int64_t offset = -5;
    uint64_t huge = UINT64_MAX;
    float ratio = 0.5F;
    double weight = 17.34e9;
    tracer_slice path{};
    tracer_slice four{};
    tracer_slice some{};
    uint8_t color = 2;
  };
  struct [[gnu::packed]] Contexts {
    std::array<int32_t, 2> ids{100, 101};
    std::array<char, 16> procname{"lttng-like"};
    std::array<char, 48> rest{};
    int64_t cpu = 2;
  };

  static const Schema& schema() {
    static const Schema schema{
        "test:all",
        {{"tiny", TRACER_TYPE_I8},
         {"byte", TRACER_TYPE_U8},
         {"small", TRACER_TYPE_I16},
         {"port", TRACER_TYPE_U16},
         {"number", TRACER_TYPE_I32},
         {"size", TRACER_TYPE_U32},
         Field::string("name"),
         {"offset", TRACER_TYPE_I64},
         {"huge", TRACER_TYPE_U64},
         {"ratio", TRACER_TYPE_F32},
         {"weight", TRACER_TYPE_F64},
         Field::string("path"),
         {"four", TRACER_TYPE_I16, TRACER_SHAPE_ARRAY, 4},
         {"some", TRACER_TYPE_U32, TRACER_SHAPE_SEQUENCE},
         {"color", TRACER_TYPE_U8, TRACER_SHAPE_SCALAR, 0, {{"red", 1}, {"green", 2}}}}};
    return schema;
  }

  static filter::Program compile(std::span<const filter::Filter> filters) {
    static const std::vector<std::string> names{"limit", "other"};
    return filter::place_in_application(
        filter::compile(filters, filter::application_scope(schema(), names)), schema());
  }

  static tracer_slice slice(const void* data, uint64_t count = TRACER_UNTIL_NUL) {
    return {reinterpret_cast<uintptr_t>(data), count};
  }

  FilterSubject() {
    static constexpr std::array<int16_t, 4> four{10, -20, 30, 0x1234};
    static constexpr std::array<uint32_t, 2> some{7, UINT32_MAX};
    arguments.name = slice("user34");
    arguments.path = slice("/var/a*b.log");
    arguments.four = slice(four.data(), 0);
    arguments.some = slice(some.data(), some.size());
  }

  [[nodiscard]] bool interpreted(const filter::Program& program) const {
    return filter::interpret(
        program.code.data(), program.patterns.data(),
        filter::ApplicationEvent{program.inputs.data(), reinterpret_cast<const char*>(&arguments),
                                 reinterpret_cast<const char*>(&contexts), variables.data()});
  }

  Arguments arguments;
  Contexts contexts;
  std::array<int64_t, 2> variables{4000, 0};
};

// Falls back on the interpreter on an architecture that has no native code.
class NativeCode {
 public:
  explicit NativeCode(const filter::Program& program)
      : program_(program), code_(filter::generate_native(program)) {
    if (code_.empty()) return;
    mapped_ =
        mmap(nullptr, code_.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    std::memcpy(mapped_, code_.data(), code_.size());
    mprotect(mapped_, code_.size(), PROT_READ | PROT_EXEC);
  }
  NativeCode(const NativeCode&) = delete;
  NativeCode& operator=(const NativeCode&) = delete;
  ~NativeCode() {
    if (mapped_ != nullptr) munmap(mapped_, code_.size());
  }

  [[nodiscard]] bool exists() const { return mapped_ != nullptr; }
#ifdef __clang__
  // That check would read before the start of the mapping.
  [[clang::no_sanitize("function")]]
#endif
  [[nodiscard]] bool
  accepts(const FilterSubject& subject) const {
    if (!exists()) return subject.interpreted(program_);
    return reinterpret_cast<filter::NativeFilter>(mapped_)(
        reinterpret_cast<const char*>(&subject.arguments),
        reinterpret_cast<const char*>(&subject.contexts), subject.variables.data());
  }

 private:
  const filter::Program& program_;
  std::string code_;
  void* mapped_ = nullptr;
};

}  // namespace tracer::test
