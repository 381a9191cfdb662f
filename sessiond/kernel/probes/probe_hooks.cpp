#include "sessiond/kernel/probes/probe_hooks.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

namespace tracer::sessiond::kernel {
namespace {

using Symbol = ElfFile::Symbol;

std::string advice(std::string_view name, const std::vector<std::string>& names,
                   std::string_view otherwise) {
  const std::optional<std::string> nearest = nearest_name(name, names);
  return nearest ? fmt::format("did you mean {}?", in_quotes(*nearest)) : std::string(otherwise);
}

bool starts_with_digit(std::string_view text) {
  return !text.empty() && isdigit(static_cast<unsigned char>(text.front())) != 0;
}

// Decimal, octal or hexadecimal, as in C.
uint64_t parse_address(const std::string& text) {
  char* end = nullptr;
  errno = 0;
  const uint64_t number = strtoull(text.c_str(), &end, 0);
  if (!starts_with_digit(text) || errno != 0 || *end != '\0') {
    fail_usage("{} is not an address or an offset, such as 0x1c", in_quotes(text));
  }
  return number;
}

// Each line is "ADDRESS TYPE NAME", and a tab and "[MODULE]" may follow.
std::vector<std::string> kernel_functions() {
  const std::optional<std::string> text = read_file("/proc/kallsyms");
  if (!text) fail_errno("cannot read the kernel's symbols in /proc/kallsyms");
  std::vector<std::string> names;
  for (const std::string& line : split(*text, '\n')) {
    const size_t type = line.find(' ') + 1;
    if (type + 2 >= line.size() || line.find_first_of("tTwW", type) != type) continue;
    names.push_back(line.substr(type + 2, line.find('\t') - (type + 2)));
  }
  return names;
}

void check_kernel_function(const std::string& name) {
  const std::vector<std::string> names = kernel_functions();
  const auto count = std::ranges::count(names, name);
  if (count > 1) {
    fail("the kernel has {} functions named {}; give --probe an address from /proc/kallsyms", count,
         in_quotes(name));
  }
  if (count == 1) return;
  // The compiler renames the functions that it specialises: NAME.isra.0.
  const auto renamed = std::ranges::find_if(
      names, [prefix = name + "."](const std::string& other) { return other.starts_with(prefix); });
  fail("the kernel has no function {}; {}", in_quotes(name),
       advice(renamed != names.end() ? *renamed : name, names,
              "/proc/kallsyms lists those that were not inlined"));
}

[[noreturn]] void fail_missing(const ElfFile& file, std::string_view function) {
  const bool has_version = function.find('@') != std::string_view::npos;
  std::vector<std::string> names;
  for (const Symbol& symbol : file.symbols()) {
    if (symbol.kind == Symbol::Kind::data) continue;
    names.push_back(has_version && !symbol.version.empty() ? symbol.name + "@" + symbol.version
                                                           : symbol.name);
  }
  fail("{} defines no function {}; {}", in_quotes(file.path()), in_quotes(function),
       advice(function, names,
              file.section_address(".symtab")
                  ? "'nm' lists those that it has, with C++ names in the mangled form to use"
                  : "it is stripped, and 'nm -D' lists those that are left"));
}

}  // namespace

Kprobe find_kernel_location(std::string_view location) {
  Kprobe probe;
  if (starts_with_digit(location)) {
    probe.offset = parse_address(std::string(location));
  } else {
    const size_t plus = location.find('+');
    probe.symbol = location.substr(0, plus);
    if (probe.symbol.empty()) {
      fail_usage("{} is not SYMBOL, SYMBOL+OFFSET or ADDRESS", in_quotes(location));
    }
    if (plus != std::string_view::npos) {
      probe.offset = parse_address(std::string(location.substr(plus + 1)));
    }
  }
  if (access("/sys/bus/event_source/devices/kprobe", F_OK) != 0) {
    fail("this kernel has no kprobes; use a tracepoint, or a kernel with CONFIG_KPROBE_EVENTS");
  }
  if (!probe.symbol.empty()) check_kernel_function(probe.symbol);
  return probe;
}

std::vector<Symbol> find_user_function(const ElfFile& file, std::string_view function) {
  const size_t mark = function.find('@');
  const std::string_view name = function.substr(0, mark);
  const std::string_view version =
      mark == std::string_view::npos ? "" : function.substr(function.rfind('@') + 1);
  std::vector<Symbol> matches;
  std::ranges::copy_if(file.symbols(), std::back_inserter(matches), [&](const Symbol& symbol) {
    return symbol.kind != Symbol::Kind::data && symbol.name == name &&
           (version.empty() || symbol.version == version);
  });
  if (matches.empty()) fail_missing(file, function);
  if (!std::ranges::all_of(matches, &Symbol::is_superseded)) {
    std::erase_if(matches, [](const Symbol& symbol) { return symbol.is_superseded; });
  }
  std::vector<Symbol> functions;
  std::set<uint64_t> seen;
  for (const Symbol& symbol : matches) {
    if (symbol.kind == Symbol::Kind::indirect_function) {
      fail("{} in {} is an IFUNC, which only picks an implementation at load time; probe that one",
           in_quotes(function), in_quotes(file.path()));
    }
    if (seen.insert(symbol.address).second) functions.push_back(symbol);
  }
  return functions;
}

}  // namespace tracer::sessiond::kernel
