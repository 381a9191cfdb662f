#pragma once

#include <memory>

#include "lib/trace/trace.h"

namespace tracer::output {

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

// An empty file, or standard output.
struct Destination {
  int fd;
  std::string path;  // empty for standard output
  std::string name;  // for errors
};

// One at namespace scope adds a format to `tracer export`.
struct ExportFormat {
  using Make = std::unique_ptr<Exporter> (*)(const trace::Trace&, const Destination&);

  ExportFormat(std::string_view name, std::string_view its_summary, Make its_make)
      : summary(its_summary), make(its_make) {
    all().emplace(name, this);
  }

  // By name.
  static std::map<std::string, const ExportFormat*>& all() {
    static std::map<std::string, const ExportFormat*> formats;
    return formats;
  }

  std::string_view summary;  // a sentence of the command's help
  Make make;
};

template <typename Made>
std::unique_ptr<Exporter> make_exporter(const trace::Trace& trace, const Destination& destination) {
  return std::make_unique<Made>(trace, destination);
}

}  // namespace tracer::output
