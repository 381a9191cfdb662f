#pragma once

#include <map>

#include "lib/analysis/model/world.h"

namespace tracer::analysis {

// What a system call does to descriptors and mappings.
enum class Effect : uint8_t {
  none,
  open,
  create,  // a descriptor of something without a path
  pipe,
  close,
  close_range,
  duplicate,
  control,
  seek,
  read,
  write,
  copy,
  unshare,
  change_folder,
  map,
  unmap,
  grow_heap,
};

Effect effect_of(std::string_view call);
// Those of x86-64 that have an effect on descriptors, with commas between.
std::string_view calls_on_files();

// The layout of a call's entry event. It outlives the trace's classes.
struct CallClass {
  struct Argument {
    enum class Form : uint8_t { number, hex, path };

    std::string name;
    Form form;
    uint32_t member;  // of the event
  };
  // The arguments that effects use.
  enum Use : uint8_t { fd, other_fd, folder, flags, offset, length, command, address, uses };

  [[nodiscard]] std::optional<int64_t> read(const Call& call, Use use) const {
    return places[use] < 0 ? std::nullopt : std::optional(call.arguments[places[use]]);
  }
  // "fd = 3, count = 512"
  [[nodiscard]] std::string describe(const Call& call) const;

  Name name = 0;
  Effect effect = Effect::none;
  bool counts_pages = false;  // in its offset
  std::vector<Argument> arguments;
  std::array<int8_t, uses> places{};
};

class CallClasses {
 public:
  explicit CallClasses(Names& names) : names_(names) {}

  const CallClass& of(std::string_view call, const ctf::Node& fields);

 private:
  Names& names_;
  std::map<std::string, CallClass> by_signature_;
};

void begin_call(Call& call, const CallClass& type, ctf::Siblings fields, uint64_t begin_ns);

inline bool is_error(int64_t result) { return result < 0 && result >= -4095; }

}  // namespace tracer::analysis
