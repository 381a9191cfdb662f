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

size_t Symbols::object_of(const ctf::Siblings& fields, bool is_by_file_offset) {
  const std::string path(fields.text("path"));
  const std::string build_id(fields.text("build_id"));
  const auto [known, is_new] =
      object_numbers_.try_emplace({path, build_id, is_by_file_offset}, objects_.size());
  if (is_new) objects_.push_back({path, build_id, is_by_file_offset});
  return known->second;
}

// In a pass of its own, since a library is recorded a moment after its first events.
void Symbols::load_layout() {
  layout_.emplace();
  ctf::ReadOptions options{.is_ordered = false};
  options.wants_file = [](const std::string& path) {
    return path.ends_with("/metadata") || path.ends_with("/state");
  };
  std::optional<ctf::Reader> reader;
  try {
    reader.emplace(std::filesystem::absolute(folder_), options);
  } catch (const Error&) {
    return;  // the trace is another tracer's
  }
  while (const ctf::Record* record = reader->next()) {
    if (record->type == nullptr) continue;
    const bool is_library = record->type->name == "tracer_state:library";
    if (!is_library && record->type->name != "tracer_state:mapping") continue;
    const ctf::Siblings fields = reader->contents().fields;
    const auto number = [&](const char* name) {
      return static_cast<uint64_t>(fields.integer(name).value_or(0));
    };
    (is_library ? layout_->libraries : layout_->mappings)
        .add({number(is_library ? "base_address" : "address"), number("size"), number("offset"),
              object_of(fields, !is_library),
              fields.integer(is_library ? "vpid" : "pid").value_or(0), record->wall_ns});
  }
}

// A forked child, or an event without a pid, has only what the other processes agree on.
const AddressMap::Mapping* Symbols::find_mapping(uint64_t address, const ctf::Record& record,
                                                 const ctf::Contents& contents) const {
  std::optional<int64_t> pid = contents.contexts.integer("pid");
  if (!pid && contents.fields.find("callstack_user") != nullptr)
    pid = contents.fields.integer("pid");
  const std::optional<int64_t> vpid = contents.contexts.integer("vpid");
  const auto library = layout_->libraries.find(address, vpid ? vpid : pid, record.wall_ns);
  const auto mapping = layout_->mappings.find(address, pid ? pid : vpid, record.wall_ns);
  for (const auto* found : {library.own, mapping.own, mapping.agreed, library.agreed}) {
    if (found != nullptr) return found;
  }
  return nullptr;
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
  if (!layout_) load_layout();
  const AddressMap::Mapping* mapping = find_mapping(address, record, contents);
  if (mapping == nullptr) return nullptr;

  Object& object = objects_[mapping->object];
  if (!object.file) object.file = DebugFile::open(object.path, object.build_id);
  if (object.symbols.size() == most_remembered) object.symbols.clear();
  const uint64_t place = address - mapping->address + mapping->offset;
  const auto [symbol, is_new] = object.symbols.try_emplace(place);
  if (is_new) {
    if (const DebugFile* file = object.file->get()) {
      const std::optional<uint64_t> linked =
          object.is_by_file_offset ? file->address_at(place) : place;
      if (linked) symbol->second = file->look_up(*linked);
    }
    symbol->second.object = object.path;
  }
  return &symbol->second;
}

}  // namespace tracer::analysis
