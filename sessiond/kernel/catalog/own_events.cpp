#include "sessiond/kernel/catalog/own_events.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "sessiond/kernel/catalog/syscall_table.h"

namespace tracer::sessiond::kernel {
namespace {

Expression from_big_endian(const Expression& port) { return ((port & 0xff) << 8) | (port >> 8); }

}  // namespace

Expression EventBuilder::task(std::string_view path) const {
  return btf.member(Expression::current_task(), "task_struct", path);
}

Expression EventBuilder::user_register(std::string_view name) const {
  return btf.member({Expression::Kind::user_registers}, "pt_regs", name);
}

Expression EventBuilder::call() const {
  constexpr int64_t in_compat_call = 2;  // TS_COMPAT
  return choose(task("thread_info.status") & in_compat_call, -2, user_register("orig_ax"));
}

// The module computes both sides of a choice, so no side may make up an address.
Expression EventBuilder::file_of(const Expression& fd, const Expression& is_wanted) const {
  const Expression is_open = choose(is_wanted, is_below(fd, task("files->fdt->max_fds")), 0);
  return choose(is_open, choose(is_open, task("files->fdt->fd") + fd * 8, 0).load(0), 0);
}

Expression EventBuilder::socket_of(const Expression& file) const {
  const Expression is_socket =
      is_equal(btf.member(file, "file", "f_inode->i_mode") & S_IFMT, S_IFSOCK);
  const Expression socket = choose(is_socket, btf.member(file, "file", "private_data"), 0);
  return choose(file, btf.member(socket, "socket", "sk"), 0);
}

Expression EventBuilder::per_cpu(std::string_view paths) const {
  std::optional<Expression> value = btf.find_per_cpu(paths);
  if (!value) fail("this kernel's BTF has no variable {}", paths);
  return std::move(*value);
}

Expression EventBuilder::is_in_softirq() const {
  return per_cpu("__preempt_count|pcpu_hot.preempt_count") & 0x100;
}

void EventBuilder::add(Field field, const Expression& value) {
  add(std::move(field), Source{value});
}

void EventBuilder::add(Field field, Source source) {
  fields_.push_back(std::move(field));
  site.sources.push_back(std::move(source));
}

void EventBuilder::add_file(const Expression& file) {
  add({"inode", TRACER_TYPE_U64}, btf.member(file, "file", "f_inode->i_ino"));
  add(Field::string("name"), btf.member(file, "file", "f_path.dentry->d_name.name"));
  add(Field::string("folder"), btf.member(file, "file", "f_path.dentry->d_parent->d_name.name"));
}

std::vector<Field> socket_fields() {
  const auto address = [](const char* name, uint32_t size) {
    return Field{name, TRACER_TYPE_U8, TRACER_SHAPE_ARRAY, size};
  };
  return {{"family", TRACER_TYPE_U16},      {"local_port", TRACER_TYPE_U16},
          {"remote_port", TRACER_TYPE_U16}, address("local_v4", 4),
          address("remote_v4", 4),          address("local_v6", 16),
          address("remote_v6", 16)};
}

std::vector<Expression> EventBuilder::socket_values(const Expression& socket) const {
  const auto common = [&](const char* path) { return btf.member(socket, "sock_common", path); };
  const Expression family = choose(socket, common("skc_family"), 0);
  const Expression is_v6 = is_equal(family, AF_INET6);
  const Expression is_inet = is_below(0, is_equal(family, AF_INET) | is_v6);
  const auto port = [&](const Expression& value) {
    return choose(is_inet, from_big_endian(value), 0);
  };
  // The two lie side by side, the remote one first.
  const auto v4 = [&](int64_t offset) {
    return choose(is_equal(family, AF_INET), socket + offset, 0);
  };
  const auto v6 = [&](const char* path) {
    return btf.has_member("sock_common", path) ? choose(is_v6, common(path), 0) : Term(0);
  };
  return {family,
          port(btf.member(socket, "inet_sock", "inet_sport")),
          port(common("skc_dport")),
          v4(4),
          v4(0),
          v6("skc_v6_rcv_saddr"),
          v6("skc_v6_daddr")};
}

Event EventBuilder::finish(Hook hook) {
  site.hook = std::move(hook);
  return {{name_, std::exchange(fields_, {})}, {std::exchange(site, {})}};
}

Tracepoint EventBuilder::classic(const Tracefs::Entry& entry) const {
  const std::optional<Format> format = tracefs.format(entry);
  if (!format) fail("this kernel has no tracepoint {}", entry.name);
  return {entry.name, format->id};
}

Expression is_call(const Expression& number, std::string_view names) {
  const std::vector<std::string> wanted = split(names, ',');
  std::map<int64_t, uint64_t, std::greater<>> masks;  // for 64 numbers each
  for (const auto& [value, name] : syscall_names(false))
    masks[value / 64] |= uint64_t{std::ranges::count(wanted, name) != 0} << value % 64;
  Expression mask = Expression::constant(0);
  for (const auto& [word, bits] : masks) {
    if (bits != 0) mask = choose(is_equal(number >> 6, word), static_cast<int64_t>(bits), mask);
  }
  return (mask >> (number & 63)) & 1;
}

}  // namespace tracer::sessiond::kernel
