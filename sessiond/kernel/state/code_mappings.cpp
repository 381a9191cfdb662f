#include "sessiond/kernel/state/code_mappings.h"

#include <sstream>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "sessiond/kernel/system/elf_file.h"

namespace tracer::sessiond::kernel {

const Schema& CodeMapping::schema() {
  static const Schema schema{"tracer_state:mapping",
                             {{"pid", TRACER_TYPE_I32},
                              {"since_ns", TRACER_TYPE_U64},
                              {"address", TRACER_TYPE_POINTER},
                              {"size", TRACER_TYPE_U64},
                              {"offset", TRACER_TYPE_U64},
                              Field::string("build_id"),
                              Field::string("path")}};
  return schema;
}

StateEvent CodeMapping::event() const {
  return make_state_event(schema(), pid, since_ns, address, size, offset, build_id, path);
}

const Schema& AddressSpace::schema() {
  static const Schema schema{
      "tracer_state:address_space",
      {{"pid", TRACER_TYPE_I32}, {"since_ns", TRACER_TYPE_U64}, {"parent", TRACER_TYPE_I32}}};
  return schema;
}

StateEvent AddressSpace::event() const { return make_state_event(schema(), pid, since_ns, parent); }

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
    constexpr std::string_view mark = " (deleted)";
    if (mapping.path.ends_with(mark)) mapping.path.resize(mapping.path.size() - mark.size());
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

const std::string& CodeMappingReader::build_id_of(const CodeMapping& mapping, uint64_t inode) {
  const auto [known, is_new] = build_ids_.try_emplace({inode, mapping.path});
  if (!is_new || inode == 0) return known->second;
  // The first reaches a file that is in a container or has been replaced, but takes privilege and a
  // process that still runs.
  for (const std::string& path :
       {fmt::format("/proc/{}/map_files/{:x}-{:x}", mapping.pid, mapping.address,
                    mapping.address + mapping.size),
        fmt::format("/proc/{}/root{}", mapping.pid, mapping.path), mapping.path}) {
    if (known->second.empty()) known->second = read_build_id(path, inode, user_);
  }
  return known->second;
}

}  // namespace tracer::sessiond::kernel
