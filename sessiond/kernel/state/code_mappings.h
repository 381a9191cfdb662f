#pragma once

// Where processes have their code, so that a reader can name the addresses of any program.

#include <map>
#include <vector>

#include "lib/base/credentials.h"
#include "sessiond/output/state_event.h"

namespace tracer::sessiond::kernel {

struct CodeMapping {
  int32_t pid = 0;
  uint64_t since_ns = 0;  // 0 if it was found in /proc
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t offset = 0;   // in the file
  std::string build_id;  // in hexadecimal; empty if it is unknown
  std::string path;

  static const Schema& schema();
  [[nodiscard]] StateEvent event() const;
};

// A process begins anew, with a copy of its parent's mappings or, after an exec, with none.
struct AddressSpace {
  int32_t pid = 0;
  uint64_t since_ns = 0;
  int32_t parent = 0;

  static const Schema& schema();
  [[nodiscard]] StateEvent event() const;
};

// Remembers the files that it has read, so it is for one moment's use.
class CodeMappingReader {
 public:
  // Files are read with the rights of `user`, which must outlive this.
  explicit CodeMappingReader(const Credentials& user) : user_(user) {}

  // Nothing if the process is gone.
  std::vector<CodeMapping> of_process(int32_t pid);
  const std::string& build_id_of(const CodeMapping& mapping, uint64_t inode);

 private:
  const Credentials& user_;
  std::map<std::pair<uint64_t, std::string>, std::string> build_ids_;  // by inode and path
};

}  // namespace tracer::sessiond::kernel
