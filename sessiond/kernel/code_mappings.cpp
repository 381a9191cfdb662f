#include "sessiond/kernel/code_mappings.h"

#include <sstream>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "sessiond/kernel/elf_file.h"

namespace tracer::sessiond::kernel {

const Schema& CodeMapping::schema() {
  static const Schema schema{"tracer_state:mapping",
                             {{"pid", TRACER_TYPE_I32},
                              {"address", TRACER_TYPE_POINTER},
                              {"size", TRACER_TYPE_U64},
                              {"offset", TRACER_TYPE_U64},
                              Field::string("build_id"),
                              Field::string("path")}};
  return schema;
}

StateEvent CodeMapping::event() const {
  return make_state_event(schema(), pid, address, size, offset, build_id, path);
}

std::vector<CodeMapping> CodeMappingReader::of_process(int32_t pid) {
  std::vector<CodeMapping> mappings;
  for (const std::string& line :
       split(read_file(fmt::format("/proc/{}/maps", pid)).value_or(""), '\n')) {
    CodeMapping mapping;
    mapping.pid = pid;
    uint64_t end = 0;
    uint64_t inode = 0;
    char dash = 0;
    std::string rights;
    std::string device;
    std::istringstream columns(line);
    columns >> std::hex >> mapping.address >> dash >> end >> rights >> mapping.offset >> device >>
        std::dec >> inode >> std::ws;
    if (rights.find('x') == std::string::npos || !std::getline(columns, mapping.path)) continue;
    mapping.size = end - mapping.address;
    mapping.build_id = build_id_of(mapping, inode);
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

const std::string& CodeMappingReader::build_id_of(const CodeMapping& mapping, uint64_t inode) {
  const auto [known, is_new] = build_ids_.try_emplace({inode, mapping.path});
  if (!is_new || inode == 0) return known->second;
  // The path is the process's own, which may be in a container. The second is for one that has
  // ended.
  for (const std::string& root : {fmt::format("/proc/{}/root", mapping.pid), std::string()}) {
    if (known->second.empty()) known->second = read_build_id(root + mapping.path, inode, user_);
  }
  return known->second;
}

}  // namespace tracer::sessiond::kernel
