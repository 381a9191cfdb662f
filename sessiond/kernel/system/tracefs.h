#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lib/base/fd.h"

namespace tracer::sessiond::kernel {

struct FormatField {
  enum class Storage {
    scalar,
    array,
    data_loc,  // 16 bits of offset from the record's start, then 16 of length
    rel_loc,   // the same, with the offset counted from the field's end
  };

  std::string name;
  std::string type;  // as C spells it; of one element, if there are several
  Storage storage = Storage::scalar;
  uint32_t offset = 0;
  uint32_t size = 0;
  bool is_signed = false;
  bool is_printed_as_pointer = false;
};

// The layout of a tracepoint's record, without the fields that all records share.
struct Format {
  uint32_t id = 0;
  std::vector<FormatField> fields;
};

// Tracefs, mounted where no other process sees it. The mount goes when this is closed.
Fd mount_tracefs(bool is_writable);

// The systems of the user-space probes that daemons have defined begin with this.
constexpr std::string_view own_system_prefix = "tracer_probes_";

// The kernel's list of its tracepoints.
class Tracefs {
 public:
  struct Entry {
    std::string system;
    std::string name;
  };

  // Where tracefs is not mounted, this makes a mount that no other process sees.
  Tracefs();

  [[nodiscard]] std::vector<Entry> tracepoints() const;

  // Nothing if there is no such tracepoint. Throws if its format file makes no sense.
  [[nodiscard]] std::optional<Format> format(const Entry& tracepoint) const;

 private:
  [[nodiscard]] std::string path(std::string_view file) const;

  Fd root_;
};

}  // namespace tracer::sessiond::kernel
