#pragma once

#include <memory>

#include "lib/ctf/read/reader.h"

namespace tracer::analysis {

// Is shown all of a trace's records, in order, passes() times.
class Exporter {
 public:
  virtual ~Exporter() = default;

  [[nodiscard]] virtual int passes() const { return 1; }
  virtual void add(const ctf::Record& record, ctf::Reader& reader) = 0;
  virtual void end_pass() = 0;
  // For the user, once all is written; may be empty.
  [[nodiscard]] virtual std::string advice() const { return ""; }
};

// The Trace Event format, which Perfetto and speedscope read. `name` is for errors.
std::unique_ptr<Exporter> make_chrome_exporter(int fd, const std::string& name);

// `path` is an empty file.
std::unique_ptr<Exporter> make_sqlite_exporter(const std::string& path, const std::string& name);

}  // namespace tracer::analysis
