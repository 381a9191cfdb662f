#include "lib/analysis/symbols/symbols.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "lib/base/error.h"
#include "lib/base/units.h"
#include "lib/ctf/reader.h"

namespace tracer::analysis {

bool Symbols::holds_addresses(const ctf::Node& field) {
  if (field.kind == ctf::Kind::integer) return field.name == "ip";
  return field.is_list() && field.name.starts_with("callstack") &&
         field.children[0].kind == ctf::Kind::integer;
}

// In a pass of their own, since a library is recorded a moment after its first events.
void Symbols::load_mappings() {
  mappings_.emplace();
  ctf::ReadOptions options{.is_ordered = false};
  options.wants_file = [](const std::string& path) {
    return path.ends_with("/ust/metadata") || path.ends_with("/ust/state");
  };
  std::optional<ctf::Reader> reader;
  try {
    reader.emplace(std::filesystem::absolute(folder_), options);
  } catch (const Error&) {
    return;  // there is no trace of applications
  }
  while (const ctf::Record* record = reader->next()) {
    if (record->type == nullptr || record->type->name != "tracer_state:library") continue;
    const ctf::Siblings fields = reader->contents().fields;
    const std::string path(fields.text("path"));
    const std::string build_id(fields.text("build_id"));
    const Mapping mapping{
        static_cast<uint64_t>(fields.integer("size").value_or(0)),
        fields.integer("vpid").value_or(0), record->wall_ns,
        &objects_.try_emplace(build_id + path, Object{path, build_id}).first->second};
    const uint64_t base = fields.integer("base_address").value_or(0);
    const auto [first, last] = mappings_->equal_range(base);
    // Every chunk lists it again.
    if (first != last && std::prev(last)->second.vpid == mapping.vpid &&
        std::prev(last)->second.object == mapping.object)
      continue;
    mappings_->emplace(base, mapping);
    largest_size_ = std::max(largest_size_, mapping.size);
  }
}

// Without a pid, an address is resolved only if every process that has it agrees.
const Symbols::Mappings::value_type* Symbols::find_mapping(uint64_t address,
                                                           std::optional<int64_t> vpid,
                                                           int64_t wall_ns) const {
  const auto distance = [wall_ns](const Mapping& mapping) {
    return static_cast<uint64_t>(std::max(mapping.wall_ns, wall_ns)) -
           static_cast<uint64_t>(std::min(mapping.wall_ns, wall_ns));
  };
  const Mappings::value_type* any = nullptr;
  const Mappings::value_type* own = nullptr;
  bool all_agree = true;
  for (auto next = mappings_->lower_bound(address - std::min(address, largest_size_));
       next != mappings_->end() && next->first <= address; ++next) {
    const auto& [base, mapping] = *next;
    if (address - base >= mapping.size) continue;
    all_agree &= any == nullptr || (any->first == base && any->second.object == mapping.object);
    any = &*next;
    if (mapping.vpid == vpid && (own == nullptr || distance(mapping) < distance(own->second)))
      own = &*next;
  }
  return own != nullptr ? own : all_agree ? any : nullptr;
}

// The kernel lies elsewhere after each boot, and the clock's UUID names the boot.
const Symbol* Symbols::in_kernel(uint64_t address, const ctf::Clock& clock) {
  if (boot_id_.empty()) std::ifstream("/proc/sys/kernel/random/boot_id") >> boot_id_;
  if (clock.uuid != boot_id_) return nullptr;
  if (!kernel_) {
    kernel_.emplace();
    std::ifstream table("/proc/kallsyms");
    uint64_t start = 0;
    char kind = 0;
    for (std::string name; table >> std::hex >> start >> kind >> name; table.ignore(4096, '\n')) {
      if (start != 0 && (kind == 't' || kind == 'T')) kernel_->emplace(start, name);
    }
  }
  const auto after = kernel_->upper_bound(address);
  if (after == kernel_->begin() || address - std::prev(after)->first > mebibyte) return nullptr;
  kernel_symbol_ = {.function = std::prev(after)->second, .object = "kernel"};
  return &kernel_symbol_;
}

const Symbol* Symbols::resolve(const ctf::Value& value, const ctf::Record& record,
                               const ctf::Contents& contents) {
  constexpr size_t most_remembered = 1U << 16U;
  // The `ip` context and a stack's outer frames are return addresses, and the call lies just
  // before.
  const bool is_first_element = value.name().empty() && (&value - 1)->node->is_list();
  const bool is_return = value.name().empty() ? !is_first_element : &value < contents.contexts.last;
  const uint64_t address = value.bits - (is_return ? 1 : 0);
  if (address >> 63U != 0) return in_kernel(address, record.type->stream->clock);
  if (!mappings_) load_mappings();
  std::optional<int64_t> vpid = contents.contexts.integer("vpid");
  if (!vpid) vpid = contents.contexts.integer("pid");
  const auto* found = find_mapping(address, vpid, record.wall_ns);
  if (found == nullptr) return nullptr;

  Object& object = *found->second.object;
  if (!object.file) object.file = DebugFile::open(object.path, object.build_id);
  if (object.symbols.size() == most_remembered) object.symbols.clear();
  const auto [symbol, is_new] = object.symbols.try_emplace(address - found->first);
  if (is_new) {
    if (*object.file) symbol->second = (*object.file)->look_up(symbol->first);
    symbol->second.object = object.path;
  }
  return &symbol->second;
}

}  // namespace tracer::analysis
