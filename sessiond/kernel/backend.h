#pragma once

// What the eBPF programs, or any other way of recording the kernel, must offer a session.

#include <tracer/abi/module.h>

#include <array>
#include <memory>

#include "sessiond/kernel/catalog.h"
#include "sessiond/kernel/task_fields.h"
#include "sessiond/settings.h"

namespace tracer::sessiond::kernel {

// An event that is hooked into the kernel. It records nothing before enable(), and nothing once it
// is destroyed.
class Attachment {
 public:
  virtual ~Attachment() = default;
  virtual void enable() = 0;
};

struct SyscallIds {
  uint32_t entry = 0;
  uint32_t exit = 0;
};

struct SyscallSelection {
  struct Call {
    Syscall syscall;
    bool compat = false;
    bool wanted = false;
    SyscallIds ids;
  };
  std::vector<Call> calls;  // every one that has a name
  // For the numbers that have none, by whether the caller is a 32-bit program.
  std::array<std::optional<SyscallIds>, 2> unknown;
  uint32_t path_id = 0;  // of syscall_path
};

class BackendChannel {
 public:
  virtual ~BackendChannel() = default;

  // What the consumer needs to map the rings and to be woken.
  [[nodiscard]] virtual std::vector<int> descriptors() const = 0;

  // Throws if the kernel refuses.
  virtual std::unique_ptr<Attachment> attach(const Event& event, uint32_t id) = 0;
  virtual void select_syscalls(const Btf& btf, const SyscallSelection& selection) = 0;

  // Adds to the rings' loss the events for which the kernel has run no probe since the last call,
  // unless they are to be forgotten. Returns their number.
  virtual uint64_t settle_skipped(bool forget) = 0;
};

// One for each session.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  virtual std::unique_ptr<BackendChannel> open_channel(const ChannelSpec& spec,
                                                       std::vector<FieldAndSource> contexts) = 0;
  virtual void set_trackers(const Settings& settings) = 0;

  // Whether a session of one command's descendants follows this thread.
  [[nodiscard]] virtual bool follows(uint64_t tid) const = 0;

  // Lets go of what destroyed attachments held, without waiting for the kernel.
  virtual void release_detached() = 0;
};

// The module if it is loaded or loadable, and otherwise eBPF, unless one is wanted. A note says
// which. If `command` is not 0, the session follows that process from its next exec, and its
// descendants.
std::unique_ptr<Backend> choose_backend(tracer::Backend wanted, const Btf& btf, pid_t command,
                                        Notes& notes);

// The ids that a process has for itself, which mean the same to the kernel from any pid namespace.
tracer_follow identify(pid_t process);

struct TrackedList {
  tracer_track_mode mode;
  std::vector<uint64_t> values;  // in rising order
};

// One for each of tracked_attributes.
std::vector<TrackedList> tracked_lists(const Settings& settings);

// The attributes that kernel events can be tracked by, with their names in task_attribute().
constexpr std::array<std::pair<const char*, const char*>, 5> tracked_attributes{
    {{"pid", "pid"}, {"vpid", "vpid"}, {"uid", "uid"}, {"gid", "gid"}, {"cgroup", "cgroup_id"}}};

}  // namespace tracer::sessiond::kernel
