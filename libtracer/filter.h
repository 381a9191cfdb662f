#pragma once

#include "lib/filter/arguments.h"
#include "lib/protocol/application.h"
#include "libtracer/grant.h"
#include "libtracer/thread_state.h"
#include "libtracer/vector.h"

namespace tracer::library {

// As lib/filter/arguments.h lays them out.
struct FilterContexts {
  ContextValues values;
  uint64_t ip;
  int64_t cpu;
};

struct Filter : Grant {
  static constexpr Kind grant_kind = Kind::filter;

  // Takes the rest of a `filter` message. Null if memory ran out.
  static Filter* load(const application::FilterHead& head, application::Decoder& body,
                      int code_file);
  ~Filter();

  [[nodiscard]] bool accepts(const char* arguments, const int64_t* variables, uint64_t ip) const;
  [[nodiscard]] bool accepts(const filter::ApplicationEvent& event) const;
  // Left unset if no input is among them.
  [[nodiscard]] FilterContexts contexts(uint64_t ip) const;

  filter::NativeFilter native = nullptr;  // null if the program is to be interpreted
  bool reads_contexts = false;
  bool reads_cpu = false;
  size_t native_size = 0;
  Vector<filter::Instruction> code;
  Vector<filter::Input> inputs;
  Bytes patterns;
};

// A session's variables.
struct VariablePage : Grant {
  static constexpr Kind grant_kind = Kind::variables;

  // Null if the file cannot be mapped.
  static VariablePage* map(const application::Variables& message, int file);
  ~VariablePage();

  int64_t* words = nullptr;
  size_t size = 0;
  bool is_writable = false;
};

}  // namespace tracer::library
