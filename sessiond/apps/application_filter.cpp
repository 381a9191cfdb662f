#include "sessiond/apps/application_filter.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>

#include "lib/arch/jit/jit.h"
#include "lib/base/units.h"
#include "lib/filter/application.h"
#include "lib/protocol/application.h"
#include "sessiond/common/grant_handle.h"

namespace tracer::sessiond {
namespace {

template <typename Item>
std::string_view bytes_of(const std::vector<Item>& items) {
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(Item)};
}

// Null if the system has no such files. The program is then interpreted.
std::shared_ptr<const Fd> sealed_code(std::string_view code) {
  constexpr unsigned executable = 0x10;  // MFD_EXEC, which Linux knows from 6.3 on
  constexpr unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
  Fd file(memfd_create("tracer-filter", flags | executable));
  if (!file) file.reset(memfd_create("tracer-filter", flags));
  if (!file || write(file.get(), code.data(), code.size()) != static_cast<ssize_t>(code.size()) ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) !=
          0) {
    return nullptr;
  }
  return std::make_shared<Fd>(std::move(file));
}

}  // namespace

std::shared_ptr<const ApplicationFilter> ApplicationFilters::place(filter::Program unplaced,
                                                                   const Schema& event) {
  const filter::Program program = filter::place_in_application(std::move(unplaced), event);
  std::string encoded;
  application::Encoder(encoded)
      .text(bytes_of(program.code))
      .text(bytes_of(program.inputs))
      .text(program.patterns);
  if (encoded.size() > application::max_message_size / 2) {
    fail("the filters on one event take over {} together; simplify them",
         format_size(application::max_message_size / 2));
  }
  std::weak_ptr<const ApplicationFilter>& known = by_program_[encoded];
  if (auto shared = known.lock()) return shared;

  auto made = std::make_shared<ApplicationFilter>();
  made->handle = new_handle();
  made->program = std::move(encoded);
  made->reads_variables =
      std::ranges::count(program.inputs, filter::Origin::variable, &filter::Input::origin) != 0;
  const std::string native = filter::generate_native(program);
  if (!native.empty()) made->native = sealed_code(native);
  if (made->native) made->native_size = native.size();
  known = made;
  return made;
}

void ApplicationFilters::drop_unused() {
  std::erase_if(by_program_, [](const auto& entry) { return entry.second.expired(); });
}

}  // namespace tracer::sessiond
