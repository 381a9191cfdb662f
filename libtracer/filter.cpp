#include "libtracer/filter.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>

#include <cerrno>

#include "lib/arch/cpu.h"
#include "lib/filter/interpreter.h"
#include "libtracer/runtime.h"

namespace tracer::library {
namespace {

// The texts of a message are not aligned.
template <typename Item>
void copy_items(std::string_view bytes, Vector<Item>& items) {
  for (size_t at = 0; at + sizeof(Item) <= bytes.size(); at += sizeof(Item)) {
    items.push_back(load_unaligned<Item>(bytes.data() + at));
  }
}

// Only from a file that nobody can change any more.
void* map_code(int file, size_t size) {
  constexpr int needed = F_SEAL_WRITE | F_SEAL_SHRINK;
  const int seals = fcntl(file, F_GET_SEALS);
  if (seals < 0 || (seals & needed) != needed) return nullptr;
  void* code = mmap(nullptr, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_POPULATE, file, 0);
  return code == MAP_FAILED ? nullptr : code;
}

}  // namespace

Filter* Filter::load(const application::FilterHead& head, application::Decoder& body,
                     int code_file) {
  auto* filter = create<Filter>();
  if (filter == nullptr) return nullptr;
  copy_items(body.text(), filter->code);
  copy_items(body.text(), filter->inputs);
  copy_items(body.text(), filter->patterns);
  if (filter->code.empty() || filter->code.failed() || filter->inputs.failed() ||
      filter->patterns.failed()) {
    destroy<Filter>(filter);
    errno = ENOMEM;
    return nullptr;
  }
  if (arch::runs_jit_code && head.native_size != 0 && runtime.may_map_code) {
    filter->native = reinterpret_cast<filter::NativeFilter>(map_code(code_file, head.native_size));
    filter->native_size = head.native_size;
  }
  for (const filter::Input& input : filter->inputs) {
    filter->reads_cpu |= input.origin == filter::Origin::cpu;
    filter->reads_contexts |=
        input.origin == filter::Origin::context || input.origin == filter::Origin::cpu;
    if (input.origin == filter::Origin::context &&
        input.index >= offsetof(ContextValues, namespaces)) {
      invalidate_contexts(true);
    }
  }
  return filter;
}

Filter::~Filter() {
  if (native != nullptr) munmap(reinterpret_cast<void*>(native), native_size);
  code.release();
  inputs.release();
  patterns.release();
}

FilterContexts Filter::contexts(uint64_t ip) const {
  FilterContexts found;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  if (reads_contexts) found = {current_contexts(), ip, 0};
  if (reads_cpu) {
    const KeepErrno keep;
    found.cpu = sched_getcpu();
  }
  return found;
}

bool Filter::accepts(const filter::ApplicationEvent& event) const {
  if (native != nullptr) return native(event.arguments, event.contexts, event.variables);
  return filter::interpret(code.data(), patterns.data(), event);
}

bool Filter::accepts(const char* arguments, const int64_t* variables, uint64_t ip) const {
  const FilterContexts found = contexts(ip);
  return accepts({inputs.data(), arguments, reinterpret_cast<const char*>(&found), variables});
}

VariablePage* VariablePage::map(const application::Variables& message, int file) {
  const bool is_writable = message.is_writable != 0;
  void* words = mmap(nullptr, message.size, PROT_READ | (is_writable ? PROT_WRITE : 0),
                     MAP_SHARED | MAP_POPULATE, file, 0);
  if (words == MAP_FAILED) return nullptr;
  auto* page = create<VariablePage>();
  if (page == nullptr) {
    munmap(words, message.size);
    return nullptr;
  }
  page->words = static_cast<int64_t*>(words);
  page->size = message.size;
  page->is_writable = is_writable;
  return page;
}

VariablePage::~VariablePage() { munmap(words, size); }

}  // namespace tracer::library
