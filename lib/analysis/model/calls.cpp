#include "lib/analysis/model/calls.h"

#include <fmt/core.h>

#include <algorithm>

#include "lib/base/text.h"

namespace tracer::analysis {
namespace {

bool is_among(std::string_view name, std::string_view list) {
  return std::ranges::count(split(list, ','), name) != 0;
}

constexpr std::array<std::pair<Effect, std::string_view>, 16> effects{{
    {Effect::open, "open,openat,openat2,creat"},
    {Effect::create,
     "socket,accept,accept4,eventfd,eventfd2,timerfd_create,epoll_create,epoll_create1,"
     "memfd_create,inotify_init,inotify_init1,pidfd_open,signalfd,signalfd4"},
    {Effect::pipe, "pipe,pipe2"},
    {Effect::close, "close"},
    {Effect::close_range, "close_range"},
    {Effect::duplicate, "dup,dup2,dup3"},
    {Effect::control, "fcntl,fcntl64"},
    {Effect::seek, "lseek,llseek"},
    {Effect::read, "read,readv,pread64,preadv,preadv2,recv,recvfrom,recvmsg"},
    {Effect::write, "write,writev,pwrite64,pwritev,pwritev2,send,sendto,sendmsg"},
    {Effect::copy, "sendfile,sendfile64,splice,copy_file_range"},
    {Effect::unshare, "unshare"},
    {Effect::change_folder, "chdir,fchdir"},
    {Effect::map, "mmap,mmap2,mmap_pgoff"},
    {Effect::unmap, "munmap"},
    {Effect::grow_heap, "brk"},
}};

// By CallClass::Use, in the kernel's words and LTTng's.
constexpr std::array<std::string_view, CallClass::uses> argument_names{
    "fd,oldfd,fildes,fd_in,in_fd",
    "fd_out,out_fd,max_fd",
    "dfd",
    "flags,arg,unshare_flags",
    "pos,pos_l,off,offset,pgoff",
    "len",
    "cmd",
    "addr"};

}  // namespace

Effect effect_of(std::string_view call) {
  for (const auto& [effect, names] : effects) {
    if (is_among(call, names)) return effect;
  }
  return Effect::none;
}

std::string_view calls_on_files() {
  static const std::string list = [] {
    std::string all;
    for (const auto& [effect, names] : effects) {
      for (const std::string& name : split(names, ',')) {
        if (effect < Effect::map && !is_among(name, "fcntl64,llseek,recv,send,sendfile"))
          all += name + ',';
      }
    }
    return all;
  }();
  return list;
}

const CallClass& CallClasses::of(std::string_view call, const ctf::Node& fields) {
  using Form = CallClass::Argument::Form;
  CallClass type{names_.of(call), effect_of(call), call == "mmap2" || call == "mmap_pgoff", {}, {}};
  type.places.fill(-1);
  std::string signature(call);
  bool has_path = false;
  for (uint32_t member = 0; member < fields.children.size(); ++member) {
    const ctf::Node& field = fields.children[member];
    const bool is_path = field.is_text && !std::exchange(has_path, true);
    if (type.arguments.size() == Call().arguments.size() || field.name == "ret" ||
        field.name == "duration" || (!is_path && field.kind != ctf::Kind::integer))
      continue;
    for (size_t use = 0; use < CallClass::uses; ++use) {
      if (type.places[use] < 0 && is_among(field.name, argument_names[use]))
        type.places[use] = static_cast<int8_t>(type.arguments.size());
    }
    const Form form = is_path ? Form::path : field.type->base == 16 ? Form::hex : Form::number;
    type.arguments.push_back({std::string(field.name), form, member});
    signature += fmt::format(" {}:{}:{}", field.name, static_cast<int>(form), member);
  }
  return by_signature_.try_emplace(signature, std::move(type)).first->second;
}

std::string CallClass::describe(const Call& call) const {
  std::vector<std::string> parts;
  for (const Argument& argument : arguments) {
    const int64_t value = call.arguments[parts.size()];
    parts.push_back(argument.name + " = " +
                    (argument.form == Argument::Form::path ? '"' + call.path + '"'
                     : argument.form == Argument::Form::hex
                         ? fmt::format("{:#x}", static_cast<uint64_t>(value))
                         : std::to_string(value)));
  }
  return join(parts, ", ");
}

void begin_call(Call& call, const CallClass& type, ctf::Siblings fields, uint64_t begin_ns) {
  call.type = &type;
  call.name = type.name;
  call.file = 0;
  call.begin_ns = begin_ns;
  call.path.clear();
  size_t taken = 0;
  uint32_t member = 0;
  for (const ctf::Value& value : fields) {
    if (taken == type.arguments.size()) break;
    if (type.arguments[taken].member != member++) continue;
    if (value.node->is_text) call.path = value.text();
    call.arguments[taken++] = value.integer();
  }
}

}  // namespace tracer::analysis
