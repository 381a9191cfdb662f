#pragma once

#include "lib/ctf/read/reader.h"

namespace tracer::trace {

// One boot of one host. Ids of threads, CPUs and devices mean something only within it.
struct Machine {
  std::string boot_id;  // empty if its traces do not say
  std::string host;
  std::string name = {};  // the host's, with the boot where several machines share that
  std::vector<std::shared_ptr<ctf::TraceFolder>> folders = {};
};

// All the CTF traces below a folder, as a set of machines. A record has its machine's index.
class Trace {
 public:
  // Throws if there is no trace that can be read, and otherwise warns of those that cannot.
  explicit Trace(const std::string& folder, const ctf::ReadOptions& options = {})
      : Trace(ctf::find_traces(folder, options), folder) {}
  explicit Trace(ctf::TraceFiles files, std::string folder = "");

  // Empty if it was not found in one.
  [[nodiscard]] const std::string& folder() const { return folder_; }
  [[nodiscard]] const ctf::TraceFiles& files() const { return files_; }

  // There is at least one.
  [[nodiscard]] const std::vector<Machine>& machines() const { return machines_; }
  // For later readers. Until then the machine's wall clock is taken for the common one.
  void set_transform(size_t machine, const ctf::ClockTransform& transform);

  [[nodiscard]] ctf::Reader read(ctf::ReadOptions options = {}) const {
    return {files_, std::move(options)};
  }
  // Only the state dumps of our own traces, one stream after another.
  [[nodiscard]] ctf::Reader read_state() const;

 private:
  ctf::TraceFiles files_;
  std::string folder_;
  std::vector<Machine> machines_;
};

}  // namespace tracer::trace
