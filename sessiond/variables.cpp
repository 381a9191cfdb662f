#include "sessiond/variables.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>

#include "lib/base/error.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "sessiond/application_filter.h"

namespace tracer::sessiond {
namespace {

constexpr size_t longest_name = 64;

void check_variable_name(const std::string& name) {
  const auto is_plain = [](unsigned char letter) { return letter == '_' || isalnum(letter) != 0; };
  if (name.empty() || name.size() > longest_name || (name[0] >= '0' && name[0] <= '9') ||
      !std::ranges::all_of(name, is_plain)) {
    fail_usage("{} cannot name a variable: use 1 to {} letters, digits and '_', and no digit first",
               in_quotes(name), longest_name);
  }
}

Fd create_kernel_page() {
  bpf_map_create_opts options{};
  options.sz = sizeof options;
  options.map_flags = BPF_F_MMAPABLE;
  return Fd(std::max(-1, bpf_map_create(BPF_MAP_TYPE_ARRAY, "tracer_vars", sizeof(uint32_t),
                                        Variables::page_size, 1, &options)));
}

Fd reopen_map_for_reading(const Fd& map) {
  bpf_map_info info{};
  uint32_t size = sizeof info;
  if (bpf_obj_get_info_by_fd(map.get(), &info, &size) != 0) return {};
  bpf_attr request{};
  std::memset(&request, 0, sizeof request);
  request.map_id = info.id;
  request.open_flags = BPF_F_RDONLY;
  return Fd(static_cast<int>(syscall(SYS_bpf, BPF_MAP_GET_FD_BY_ID, &request, sizeof request)));
}

// Its mode keeps other users from opening it anew, through /proc, for writing.
Fd create_plain_page() {
  Fd page(memfd_create("tracer-variables", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!page || ftruncate(page.get(), Variables::page_size) != 0 || fchmod(page.get(), 0600) != 0 ||
      fcntl(page.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    fail_errno("cannot create the session's variables");
  }
  return page;
}

}  // namespace

void Variables::make_page() {
  Fd page = create_kernel_page();
  Fd readable = page ? reopen_map_for_reading(page) : Fd();
  // Reopening takes CAP_SYS_ADMIN. A daemon of a user's own has nobody to guard the map against.
  is_kernel_map_ = page && (readable || geteuid() != 0);
  if (!is_kernel_map_) {
    page = create_plain_page();
    readable.reset(open(fmt::format("/proc/self/fd/{}", page.get()).c_str(), O_RDONLY | O_CLOEXEC));
    if (!readable) fail_errno("cannot open the session's variables for reading");
  }
  page_.emplace(page.get(), page_size);
  writable_ = std::make_shared<Fd>(std::move(page));
  readable_ = readable ? std::make_shared<Fd>(std::move(readable)) : writable_;
  handles_ = {new_handle(), new_handle()};
}

int64_t& Variables::word(size_t index) const { return page_->at<int64_t>(index * sizeof(int64_t)); }

bool Variables::add(const std::string& name) {
  if (std::ranges::count(names_, name) != 0) return false;
  check_variable_name(name);
  if (names_.size() == most) fail("a session has at most {} variables", most);
  if (!page_) make_page();
  store_relaxed(word(names_.size()), 0);
  names_.push_back(name);
  return true;
}

void Variables::set(const std::string& name, int64_t value) {
  add(name);
  store_relaxed(word(std::ranges::find(names_, name) - names_.begin()), value);
}

std::vector<VariableStatus> Variables::status() const {
  std::vector<VariableStatus> all;
  all.reserve(names_.size());
  for (const std::string& name : names_) all.push_back({name, load_relaxed(word(all.size()))});
  return all;
}

int Variables::kernel_map() const {
  if (!is_kernel_map_) fail("kernel filters cannot read variables: this daemon may not use eBPF");
  return writable_->get();
}

}  // namespace tracer::sessiond
