#include "sessiond/config/variables.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "sessiond/common/grant_handle.h"

namespace tracer::sessiond {
namespace {

constexpr size_t max_name_size = 64;

void check_variable_name(const std::string& name) {
  if (name.size() > max_name_size || !is_identifier(name)) {
    fail_usage("{} cannot name a variable: use 1 to {} letters, digits and '_', and no digit first",
               in_quotes(name), max_name_size);
  }
}

Fd create_kernel_page() {
  bpf_map_create_opts options{};
  options.sz = sizeof options;
  options.map_flags = BPF_F_MMAPABLE;
  return Fd(std::max(-1, bpf_map_create(BPF_MAP_TYPE_ARRAY, "tracer_vars", sizeof(uint32_t),
                                        Variables::page_size, 1, &options)));
}

// Its mode keeps other users from opening it anew, through /proc, for writing.
Fd create_plain_page() {
  Fd page = create_sealed_memory("tracer-variables", Variables::page_size);
  if (!page || fchmod(page.get(), 0600) != 0) fail_errno("cannot create the session's variables");
  return page;
}

}  // namespace

void Variables::make_pages() {
  Fd plain = create_plain_page();
  Fd readable(open(fmt::format("/proc/self/fd/{}", plain.get()).c_str(), O_RDONLY | O_CLOEXEC));
  if (!readable) fail_errno("cannot open the session's variables for reading");
  readable_ = {new_handle(), std::make_shared<Fd>(std::move(readable))};
  Fd map = create_kernel_page();
  for (Fd* page : {&plain, &map}) {
    if (!*page) continue;
    pages_.emplace_back(page->get(), page_size);
    writable_.push_back({new_handle(), std::make_shared<Fd>(std::move(*page)), true});
  }
}

void Variables::store(size_t word, int64_t value) const {
  for (const SharedMapping& page : pages_)
    store_relaxed(page.at<int64_t>(word * sizeof value), value);
}

size_t Variables::word_of(const std::string& name) const {
  return std::ranges::find(*names_, name) - names_->begin();
}

void Variables::name_word(size_t word, const std::string& name) {
  auto names = std::make_shared<std::vector<std::string>>(*names_);
  names->resize(std::max(names->size(), word + 1));
  (*names)[word] = name;
  names_ = std::move(names);
}

bool Variables::add(const std::string& name, Rollback& rollback) {
  const std::lock_guard lock(mutex_);
  if (!uses_.contains(name)) {
    check_variable_name(name);
    if (uses_.size() == max_count) fail("a session has at most {} variables", max_count);
    if (pages_.empty()) make_pages();
    store(word_of(""), 0);
    name_word(word_of(""), name);
  }
  rollback.add([this, name] {
    const std::lock_guard undoing(mutex_);
    if (--uses_[name] != 0) return;
    uses_.erase(name);
    name_word(word_of(name), "");
  });
  return ++uses_[name] == 1;
}

void Variables::set(const std::string& name, int64_t value) {
  const std::lock_guard lock(mutex_);
  store(word_of(name), value);
}

void Variables::allow_writer(uint32_t uid) {
  const std::lock_guard lock(mutex_);
  writers_.insert(uid);
}

bool Variables::may_write(uint32_t uid) const {
  const std::lock_guard lock(mutex_);
  return writers_.contains(uid) || writers_.contains(every_user);
}

std::vector<uint32_t> Variables::writers() const {
  const std::lock_guard lock(mutex_);
  return {writers_.begin(), writers_.end()};
}

std::shared_ptr<const std::vector<std::string>> Variables::names() const {
  const std::lock_guard lock(mutex_);
  return names_;
}

std::vector<VariableStatus> Variables::status() const {
  const auto known = names();
  std::vector<VariableStatus> all;
  for (size_t word = 0; word < known->size(); ++word) {
    if (!(*known)[word].empty())
      all.push_back({(*known)[word], load_relaxed(pages_[0].at<int64_t>(word * sizeof(int64_t)))});
  }
  return all;
}

int Variables::kernel_map() const {
  if (writable_.size() < 2)
    fail("kernel filters cannot read variables: this daemon may not use eBPF");
  return writable_[1].file->get();
}

}  // namespace tracer::sessiond
