#include "lib/symbols/symbols.h"

#include <fstream>

namespace tracer::symbols {

bool Symbols::holds_addresses(const ctf::Node& field) {
  if (field.kind == ctf::Kind::integer) return field.name == "ip";
  return field.is_list() && field.name.starts_with("callstack") &&
         field.children[0].kind == ctf::Kind::integer;
}

uint32_t Symbols::object_of(const ctf::Siblings& fields, bool is_by_file_offset) {
  const std::string path(fields.text("path"));
  const std::string build_id(fields.text("build_id"));
  const auto [known, is_new] =
      object_numbers_.try_emplace({path, build_id, is_by_file_offset}, objects_.size());
  if (is_new) objects_.push_back({path, build_id, is_by_file_offset});
  return known->second;
}

std::vector<std::string> Symbols::files_sought() const {
  std::vector<std::string> paths;
  for (const Object& object : objects_) {
    if (object.file)
      std::ranges::move(DebugFile::candidates(object.path, object.build_id),
                        std::back_inserter(paths));
  }
  return paths;
}

// In a pass of its own, since a library is recorded a moment after its first events.
Symbols::Layout& Symbols::layout_of(const ctf::Record& record) {
  if (layouts_.empty()) {
    layouts_.resize(trace_->machines().size());
    ctf::Reader reader = trace_->read_state();
    while (const ctf::Record* state = reader.next()) {
      if (state->type != nullptr && state->type->name.starts_with("tracer_state:"))
        add_to_layout(*state, reader.contents().fields);
    }
    for (Layout& layout : layouts_) {
      layout.libraries.sort();
      layout.mappings.sort();
    }
  }
  return layouts_[record.machine];
}

void Symbols::add_to_layout(const ctf::Record& record, const ctf::Siblings& fields) {
  using Kind = MappingLog::Change::Kind;
  const auto number = [&](const char* name) { return fields.integer(name).value_or(0); };
  const auto bits = [&](const char* name) { return static_cast<uint64_t>(number(name)); };
  const auto mapping_at = [&](uint64_t start, bool is_by_file_offset) {
    return Mapping{start, start + bits("size"), bits("offset"),
                   object_of(fields, is_by_file_offset)};
  };
  const std::string& name = record.type->name;
  const uint64_t since = bits("since_ns");
  const auto wall_ns =
      static_cast<int64_t>(record.wall_ns - (since == 0 ? 0 : record.time_ns - since));
  Layout& layout = layouts_[record.machine];
  if (name == "tracer_state:library") {
    layout.libraries.add(
        {Kind::listed, wall_ns, number("vpid"), mapping_at(bits("base_address"), false)});
  } else if (name == "tracer_state:address_space") {
    layout.mappings.add({Kind::space, wall_ns, number("pid"), {}, number("parent")});
  } else if (name == "tracer_state:mapping") {
    layout.mappings.add({since == 0 ? Kind::listed : Kind::mapped, wall_ns, number("pid"),
                         mapping_at(bits("address"), true)});
  }
}

std::optional<Mapping> Symbols::find_mapping(uint64_t address, const ctf::Record& record,
                                             const ctf::Contents& contents) {
  auto& [libraries, mappings] = layout_of(record);
  std::optional<int64_t> pid = contents.contexts.integer("pid");
  const bool is_sample = contents.fields.find("callstack_user") != nullptr;
  if (!pid && is_sample) pid = contents.fields.integer("pid");
  std::optional<int64_t> vpid = contents.contexts.integer("vpid");
  if (!vpid) vpid = pid;
  std::optional<Mapping> found;
  if (pid) found = mappings.find(*pid, address, record.wall_ns);
  if (!found && vpid) found = libraries.find(*vpid, address, record.wall_ns);
  if (!found && !pid) found = mappings.find_common(address);
  return found || pid ? found : libraries.find_common(address);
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

// Only code is recorded, and a file's data lies above its code.
std::string Symbols::variable_at(uint64_t address, int64_t pid, const ctf::Record& record) {
  const std::optional<Mapping> code =
      layout_of(record).mappings.find_below(pid, address, record.wall_ns);
  if (!code) return "";
  Object& object = objects_[code->object];
  if (!object.file) object.file = DebugFile::open(object.path, object.build_id);
  // The code may begin anywhere in its first page.
  for (const uint64_t skipped : {0, 4095}) {
    const auto linked =
        *object.file ? (*object.file)->address_at(code->offset + skipped) : std::nullopt;
    if (linked) return (*object.file)->variable_at(*linked + (address - code->start - skipped));
  }
  return "";
}

const Symbol* Symbols::resolve(const ctf::Value& value, const ctf::Record& record,
                               const ctf::Contents& contents) {
  constexpr size_t max_remembered = 1U << 16U;
  // The `ip` context and a stack's outer frames are return addresses, and the call lies just
  // before.
  const bool is_first_element = value.name().empty() && (&value - 1)->node->is_list();
  const bool is_return = value.name().empty() ? !is_first_element : &value < contents.contexts.last;
  const uint64_t address = value.bits - (is_return ? 1 : 0);
  if (address >> 63U != 0) return in_kernel(address, record.type->stream->clock);
  const std::optional<Mapping> mapping = find_mapping(address, record, contents);
  if (!mapping) return nullptr;

  Object& object = objects_[mapping->object];
  if (!object.file) object.file = DebugFile::open(object.path, object.build_id);
  if (object.symbols.size() == max_remembered) object.symbols.clear();
  const uint64_t place = mapping->offset;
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

}  // namespace tracer::symbols
