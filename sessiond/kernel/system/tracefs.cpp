#include "sessiond/kernel/system/tracefs.h"

#include <event-parse.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include <memory>
#include <mutex>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

namespace tracer::sessiond::kernel {
namespace {

constexpr const char* mount_point = "/sys/kernel/tracing";

Fd open_mounted() {
  Fd folder(open(mount_point, O_PATH | O_DIRECTORY | O_CLOEXEC));
  struct statfs status {};
  if (fstatfs(folder.get(), &status) != 0 || status.f_type != TRACEFS_MAGIC) folder.reset();
  return folder;
}

bool is_printed_as_pointer(std::string_view printing, std::string_view name) {
  const std::string cast = fmt::format("(void *)REC->{}", name);
  return printing.find(cast + ',') != std::string_view::npos ||
         printing.find(cast + '\n') != std::string_view::npos;
}

FormatField convert(const tep_format_field& field, std::string_view printing) {
  using enum FormatField::Storage;
  std::string_view type = field.type;
  auto storage = (field.flags & TEP_FIELD_IS_ARRAY) != 0 ? array : scalar;
  if (type.starts_with("__data_loc ") || type.starts_with("__rel_loc ")) {
    storage = type.starts_with("__data_loc ") ? data_loc : rel_loc;
    type.remove_prefix(type.find(' ') + 1);
  }
  return {field.name,
          std::string(type.substr(0, type.find('['))),
          storage,
          static_cast<uint32_t>(field.offset),
          static_cast<uint32_t>(field.size),
          (field.flags & TEP_FIELD_IS_SIGNED) != 0,
          is_printed_as_pointer(printing, field.name)};
}

}  // namespace

Fd mount_tracefs(bool is_writable) {
  const Fd context(syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC));
  if (!context && errno == ENODEV) {
    fail(
        "kernel tracing needs tracefs, which this kernel lacks; boot one that was built with "
        "CONFIG_FTRACE=y");
  }
  Fd root;
  if (context &&
      syscall(SYS_fsconfig, context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) == 0) {
    root.reset(
        syscall(SYS_fsmount, context.get(), FSMOUNT_CLOEXEC, is_writable ? 0 : MOUNT_ATTR_RDONLY));
  }
  if (!root) {
    fail_errno(
        "kernel tracing needs tracefs; as root, run `mount -t tracefs tracefs {}`, since "
        "it cannot be mounted privately",
        mount_point);
  }
  return root;
}

Tracefs::Tracefs() : root_(open_mounted()) {
  if (!root_) root_ = mount_tracefs(false);
  if (!Fd(openat(root_.get(), "available_events", O_RDONLY | O_CLOEXEC))) {
    fail_errno("kernel tracing needs to read tracefs; run as root, or let this user read {}",
               mount_point);
  }
  tep_set_loglevel(TEP_LOG_NONE);
}

std::string Tracefs::path(std::string_view file) const {
  return fmt::format("/proc/self/fd/{}/{}", root_.get(), file);
}

std::vector<Tracefs::Entry> Tracefs::tracepoints() const {
  const std::optional<std::string> text = read_file(path("available_events"));
  if (!text) fail_errno("cannot read the list of tracepoints in tracefs");
  std::vector<Entry> entries;
  for (const std::string& line : split(*text, '\n')) {
    if (line.starts_with(own_system_prefix)) continue;
    const size_t colon = line.find(':');
    entries.push_back({line.substr(0, colon), line.substr(colon + 1)});
  }
  return entries;
}

std::optional<Format> Tracefs::format(const Entry& tracepoint) const {
  const std::optional<std::string> text =
      read_file(path(fmt::format("events/{}/{}/format", tracepoint.system, tracepoint.name)));
  if (!text) return std::nullopt;

  // How the kernel prints the event is arbitrary C, which the library often fails to parse.
  const size_t end = std::min(text->find("print fmt:"), text->size());
  const std::string layout = text->substr(0, end) + "print fmt: \"\"\n";
  const std::unique_ptr<tep_handle, void (*)(tep_handle*)> parser(tep_alloc(), tep_free);
  tep_event* event = nullptr;
  // libtraceevent's tokenizer keeps its state in globals.
  static std::mutex tokenizer;
  const std::lock_guard lock(tokenizer);
  if (!parser || tep_parse_format(parser.get(), &event, layout.data(), layout.size(),
                                  tracepoint.system.c_str()) != 0) {
    fail("cannot parse the format of tracepoint {}", in_quotes(tracepoint.name));
  }
  Format format{static_cast<uint32_t>(event->id), {}};
  for (const auto* field = event->format.fields; field != nullptr; field = field->next) {
    format.fields.push_back(convert(*field, std::string_view(*text).substr(end)));
  }
  return format;
}

}  // namespace tracer::sessiond::kernel
