#include "lib/analysis/symbols/symbols.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "lib/base/error.h"
#include "lib/ctf/read/reader.h"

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
    if (record->type != nullptr && record->type->name.starts_with("tracer_state:"))
      add_to_layout(*record, reader->contents().fields);
  }
  layout_->history.sort();
}

void Symbols::add_to_layout(const ctf::Record& record, const ctf::Siblings& fields) {
  const auto number = [&](const char* name) { return fields.integer(name).value_or(0); };
  const auto bits = [&](const char* name) { return static_cast<uint64_t>(number(name)); };
  const std::string& name = record.type->name;
  const uint64_t since = bits("since_ns");
  const auto wall_ns =
      static_cast<int64_t>(record.wall_ns - (since == 0 ? 0 : record.time_ns - since));
  if (name == "tracer_state:library") {
    layout_->libraries.add(
        {bits("base_address"), bits("size"), 0, object_of(fields, false), number("vpid"), wall_ns});
  } else if (name == "tracer_state:address_space") {
    layout_->history.add_space(number("pid"), number("parent"), wall_ns);
  } else if (name == "tracer_state:mapping") {
    const AddressMap::Mapping mapping{bits("address"),         bits("size"),  bits("offset"),
                                      object_of(fields, true), number("pid"), wall_ns};
    layout_->mappings.add(mapping);
    if (since == 0) return layout_->history.add_listed(mapping);
    layout_->history.add_mapped(mapping);
  }
}

const AddressMap::Mapping* Symbols::find_mapping(uint64_t address, const ctf::Record& record,
                                                 const ctf::Contents& contents) const {
  std::optional<int64_t> pid = contents.contexts.integer("pid");
  const bool is_sample = contents.fields.find("callstack_user") != nullptr;
  if (!pid && is_sample) pid = contents.fields.integer("pid");
  if (pid) {
    if (const auto* mapping = layout_->history.find(address, *pid, record.wall_ns)) return mapping;
  }
  const std::optional<int64_t> vpid = contents.contexts.integer("vpid");
  const auto library = layout_->libraries.find(address, vpid ? vpid : pid, record.wall_ns);
  if (pid || library.own != nullptr) return library.own;
  const auto* agreed = layout_->mappings.find(address, std::nullopt, record.wall_ns).agreed;
  return agreed != nullptr ? agreed : library.agreed;
}

size_t Symbols::era(int64_t pid, const ctf::Record& record) {
  if (!layout_) load_layout();
  return layout_->history.era(pid, record.wall_ns);
}

// The kernel lies elsewhere after each boot, and the clock's UUID names the boot.
const Symbol* Symbols::in_kernel(uint64_t address, const ctf::Clock& clock) {
  if (boot_id_.empty()) std::ifstream("/proc/sys/kernel/random/boot_id") >> boot_id_;
  if (clock.uuid != boot_id_) return nullptr;
  if (!kernel_) kernel_.emplace();
  const std::string_view function = kernel_->function_at(address);
  if (function.empty()) return nullptr;
  kernel_symbol_ = {.function = std::string(function), .object = "kernel"};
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
      if (linked) symbol->second = file->look_up(*linked, detail_);
    }
    symbol->second.object = object.path;
  }
  return &symbol->second;
}

}  // namespace tracer::analysis
