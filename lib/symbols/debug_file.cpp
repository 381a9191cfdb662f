#include "lib/symbols/debug_file.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fmt/format.h>
#include <filesystem>
#include <map>
#include <optional>

namespace tracer::symbols {
namespace {

const Dwfl_Callbacks callbacks{dwfl_build_id_find_elf, dwfl_standard_find_debuginfo,
                               dwfl_offline_section_address, nullptr};

std::string plain_name(std::string_view versioned) {
  const std::string name(versioned.substr(0, versioned.find('@')));
  int status = 0;
  const std::unique_ptr<char, void (*)(void*)> plain(
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, &status)
                             : nullptr,
      std::free);
  return plain ? plain.get() : name;
}

// The outermost function at the address that an event's declaration made, and that was inlined.
std::optional<Dwarf_Die> find_inlined_macro(Dwarf_Die scope, uint64_t address,
                                            int depth_left = 64) {
  Dwarf_Die child;
  for (int end = dwarf_child(&scope, &child); end == 0 && depth_left > 0;
       end = dwarf_siblingof(&child, &child)) {
    if (dwarf_tag(&child) != DW_TAG_namespace && dwarf_haspc(&child, address) != 1) continue;
    const char* name =
        dwarf_tag(&child) == DW_TAG_inlined_subroutine ? dwarf_diename(&child) : nullptr;
    if (name != nullptr && std::string_view(name).starts_with("tracer_detail_")) return child;
    if (const auto found = find_inlined_macro(child, address, depth_left - 1)) return found;
  }
  return std::nullopt;
}

// Users want the line that emitted the event, and not the one that declared it.
void step_out_of_tracing_macros(Dwarf_Die* unit, uint64_t address, Symbol& symbol) {
  std::optional<Dwarf_Die> macro = find_inlined_macro(*unit, address);
  Dwarf_Files* files = nullptr;
  Dwarf_Attribute attribute;
  Dwarf_Word file = 0;
  Dwarf_Word line = 0;
  if (!macro || dwarf_getsrcfiles(unit, &files, nullptr) != 0 ||
      dwarf_formudata(dwarf_attr(&*macro, DW_AT_call_file, &attribute), &file) != 0 ||
      dwarf_formudata(dwarf_attr(&*macro, DW_AT_call_line, &attribute), &line) != 0)
    return;
  if (const char* path = dwarf_filesrc(files, file, nullptr, nullptr)) symbol.file = path;
  symbol.line = static_cast<int>(line);
}

}  // namespace

// libdw finds a compilation unit only through .debug_aranges, which Clang does not write.
struct DebugFile::Units {
  struct Range {
    uint64_t begin;
    Dwarf_Die* unit;
  };

  explicit Units(Dwfl_Module* module) {
    for (Dwarf_Die* unit = dwfl_module_nextcu(module, nullptr, &bias); unit != nullptr;
         unit = dwfl_module_nextcu(module, unit, &bias)) {
      Dwarf_Addr base = 0;
      Dwarf_Addr begin = 0;
      Dwarf_Addr end = 0;
      for (ptrdiff_t next = 0; (next = dwarf_ranges(unit, next, &base, &begin, &end)) > 0;) {
        // Code that the linker dropped is left at address 0.
        if (begin != 0 && begin < end) by_end.try_emplace(end, Range{begin, unit});
      }
    }
  }

  [[nodiscard]] Dwarf_Die* find(uint64_t address) const {
    const auto found = by_end.upper_bound(address);
    return found != by_end.end() && found->second.begin <= address ? found->second.unit : nullptr;
  }

  Dwarf_Addr bias = 0;
  std::map<uint64_t, Range> by_end;
};

DebugFile::DebugFile() : session_(dwfl_begin(&callbacks)) {
  // Some distributions set it, and libdw would then send build ids to that server and wait for it.
  [[maybe_unused]] static const int once = unsetenv("DEBUGINFOD_URLS");
}

DebugFile::~DebugFile() { dwfl_end(session_); }

std::vector<std::string> DebugFile::candidates(const std::string& path,
                                               const std::string& build_id) {
  if (build_id.size() < 4 || build_id.find_first_not_of("0123456789abcdef") != std::string::npos)
    return {};
  return {path, fmt::format("/usr/lib/debug/.build-id/{}/{}.debug", build_id.substr(0, 2),
                            build_id.substr(2))};
}

std::unique_ptr<DebugFile> DebugFile::open(const std::string& path, const std::string& build_id) {
  for (const std::string& candidate : candidates(path, build_id)) {
    std::error_code error;
    auto file = std::make_unique<DebugFile>();
    if (file->session_ == nullptr || !std::filesystem::is_regular_file(candidate, error)) continue;
    file->module_ = dwfl_report_elf(file->session_, "", candidate.c_str(), -1, 0, true);
    dwfl_report_end(file->session_, nullptr, nullptr);
    const unsigned char* bytes = nullptr;
    GElf_Addr ignored = 0;
    const int size =
        file->module_ == nullptr ? 0 : dwfl_module_build_id(file->module_, &bytes, &ignored);
    if (size > 0 && fmt::format("{:02x}", fmt::join(bytes, bytes + size, "")) == build_id)
      return file;
  }
  return nullptr;
}

std::optional<uint64_t> DebugFile::address_at(uint64_t offset) const {
  GElf_Addr bias = 0;
  Elf* elf = dwfl_module_getelf(module_, &bias);
  GElf_Phdr segment{};
  for (int index = 0; gelf_getphdr(elf, index, &segment) != nullptr; ++index) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
        offset - segment.p_offset < segment.p_filesz)
      return offset - segment.p_offset + segment.p_vaddr;
  }
  return std::nullopt;
}

std::string DebugFile::variable_at(uint64_t address) const {
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  const char* name =
      dwfl_module_addrinfo(module_, address, &offset, &symbol, nullptr, nullptr, nullptr);
  if (name == nullptr || GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || offset >= symbol.st_size)
    return "";
  return offset == 0 ? plain_name(name) : fmt::format("{}+{}", plain_name(name), offset);
}

Symbol DebugFile::look_up(uint64_t address, Detail detail) const {
  Symbol symbol;
  if (const char* name = dwfl_module_addrname(module_, address)) symbol.function = plain_name(name);
  if (detail == Detail::function) return symbol;
  if (!units_) units_ = std::make_unique<Units>(module_);
  address -= units_->bias;
  Dwarf_Die* unit = units_->find(address);
  if (Dwarf_Line* line = unit != nullptr ? dwarf_getsrc_die(unit, address) : nullptr) {
    if (const char* file = dwarf_linesrc(line, nullptr, nullptr)) symbol.file = file;
    dwarf_lineno(line, &symbol.line);
    step_out_of_tracing_macros(unit, address, symbol);
  }
  return symbol;
}

}  // namespace tracer::symbols
