#include "sessiond/kernel/system/module_device.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <tracer/abi/module.h>

#include <array>
#include <cstdio>
#include <memory>
#include <span>

#include "lib/base/error.h"
#include "lib/base/text.h"

namespace tracer::sessiond::kmod {
namespace {

using kernel::Expression;

Fd open_device() { return Fd(open("/dev/tracer", O_RDWR | O_CLOEXEC)); }

// Through modprobe, which honours the administrator's options and block lists.
void load_module() {
  if (access("/proc/modules", F_OK) != 0) fail("this kernel loads no modules");
  // NOLINTNEXTLINE(cert-env33-c): a fixed command
  const std::unique_ptr<FILE, int (*)(FILE*)> output(
      popen("PATH=/usr/sbin:/sbin:/usr/bin:/bin LC_ALL=C modprobe --use-blacklist tracer 2>&1",
            "re"),
      pclose);
  std::array<char, 1024> buffer{};
  const std::string_view said(buffer.data(),
                              output ? fread(buffer.data(), 1, buffer.size(), output.get()) : 0);
  const auto says = [&](std::string_view text) { return said.find(text) != std::string::npos; };
  if (said.empty()) return;
  if (says("not found")) fail("the tracer module is not installed for this kernel");
  if (says("Key was rejected") || says("Required key")) {
    fail(
        "the tracer module is not signed with a key that this kernel trusts, as Secure Boot "
        "demands");
  }
  if (says("Exec format error") || says("Invalid argument") || says("Unknown symbol")) {
    fail("the tracer module does not match this kernel, and must be built again");
  }
  fail("the tracer module does not load ({})", printable(said.substr(0, said.find('\n'))));
}

kernel::Event describe(const tracer_declared& declared) {
  kernel::Event event{{declared.name, {}}, {{kernel::Declared{declared.name}, {}}}};
  int64_t offset = 0;
  for (const auto& given : std::span(declared.fields).first(declared.field_count)) {
    const Field& field = event.schema.fields.emplace_back(
        Field{given.name, static_cast<tracer_type>(given.type),
              static_cast<tracer_shape>(given.shape), given.length});
    const bool is_scalar = field.shape == TRACER_SHAPE_SCALAR;
    event.sites[0].sources.push_back(
        {Expression::context(offset, is_scalar ? field.element_size() : 8),
         Expression::context(offset + 8)});
    offset += is_scalar ? field.element_size() : sizeof(tracer_slice);
  }
  return event;
}

}  // namespace

Fd load_and_open() {
  Fd device = open_device();
  if (!device && (errno == ENOENT || errno == ENODEV)) {
    load_module();
    device = open_device();
  }
  if (!device) fail_errno("the tracer module's /dev/tracer cannot be opened");
  if (const int version = ioctl(device.get(), TRACER_GET_VERSION);
      version != TRACER_MODULE_VERSION) {
    fail("the loaded tracer module does not match this daemon (version {}, not {})", version,
         TRACER_MODULE_VERSION);
  }
  return device;
}

std::vector<kernel::Event> declared_events() {
  std::vector<kernel::Event> events;
  const Fd device = open_device();
  if (!device || ioctl(device.get(), TRACER_GET_VERSION) != TRACER_MODULE_VERSION) return events;
  for (tracer_declared declared{}; ioctl(device.get(), TRACER_GET_DECLARED, &declared) == 0;
       ++declared.index) {
    events.push_back(describe(declared));
  }
  return events;
}

}  // namespace tracer::sessiond::kmod
