#include "sessiond/kernel/state/state_dump.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "lib/base/cgroup.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "sessiond/kernel/catalog/own_events.h"
#include "sessiond/kernel/catalog/selection.h"
#include "sessiond/kernel/state/connections.h"
#include "sessiond/kernel/system/proc_task.h"
#include "sessiond/kernel/system/task_fields.h"

namespace tracer::sessiond::kernel {
namespace {

// LTTng's numbers, which viewers know.
enum class Status : int32_t { waits_for_cpu = 2, zombie = 4, waits = 5, dead = 7 };
constexpr int32_t unknown_mode = 5;
constexpr int32_t no_submode = 0;

struct Schemas {
  Schema start{"lttng_statedump_start", {}};
  Schema process{"lttng_statedump_process_state",
                 {{"tid", TRACER_TYPE_I32},
                  {"pid", TRACER_TYPE_I32},
                  {"ppid", TRACER_TYPE_I32},
                  Field::text("name", task_name_size),
                  {"type", TRACER_TYPE_I32},
                  {"mode", TRACER_TYPE_I32},
                  {"submode", TRACER_TYPE_I32},
                  {"status", TRACER_TYPE_I32},
                  {"cpu", TRACER_TYPE_U32},
                  {"file_table_address", TRACER_TYPE_HEX}}};
  Schema pid_namespace{"lttng_statedump_process_pid_ns",
                       {{"tid", TRACER_TYPE_I32},
                        {"vtid", TRACER_TYPE_I32},
                        {"vpid", TRACER_TYPE_I32},
                        {"vppid", TRACER_TYPE_I32},
                        {"ns_level", TRACER_TYPE_I32},
                        {"ns_inum", TRACER_TYPE_U32}}};
  Schema file{"lttng_statedump_file_descriptor",
              {{"file_table_address", TRACER_TYPE_HEX},
               {"fd", TRACER_TYPE_I32},
               {"flags", TRACER_TYPE_U32},
               {"fmode", TRACER_TYPE_U32},
               Field::string("filename")}};
  Schema block_device{"lttng_statedump_block_device",
                      {{"dev", TRACER_TYPE_U32}, Field::string("diskname")}};
  Schema wait{"tracer_state:wait", wait_fields()};
  Schema arguments{"tracer_state:arguments",
                   {{"pid", TRACER_TYPE_I32}, Field::string("arguments")}};
  Schema stop{"tracer_state:stop", {}};
  Schema end{"lttng_statedump_end", {}};
};

const Schemas& schemas() {
  static const Schemas all;
  return all;
}

Status status_of(const ProcTask& task) {
  if (task.state == 'R') return Status::waits_for_cpu;
  if (task.state == 'Z') return Status::zombie;
  return task.state == 'X' ? Status::dead : Status::waits;
}

// The kernel's FMODE_READ and FMODE_WRITE; /proc does not show its other bits.
uint32_t access_mode(uint32_t flags) { return (flags & O_PATH) != 0 ? 0 : (flags + 1) & O_ACCMODE; }

uint64_t cgroup_id(const std::optional<std::string>& root, const std::string& folder) {
  const std::optional<std::string> path = read_cgroup(folder);
  struct stat status {};
  return root && path && stat((*root + *path).c_str(), &status) == 0 ? status.st_ino : 0;
}

void dump_process(const std::string& folder, const ProcTask& process,
                  std::vector<StateEvent>& events) {
  // Only the kernel knows the table's address. The pid joins threads to their files as well.
  const auto file_table = static_cast<uint64_t>(process.pids.front());
  const size_t levels = process.pids.size();
  const std::vector<uint32_t> namespaces = read_pid_namespaces(folder, levels);
  std::vector<int32_t> parents = {process.parent};
  if (levels > 1) {
    if (auto parent = read_task(fmt::format("/proc/{}", process.parent))) parents = parent->pids;
  }
  parents.resize(levels);

  for (const int32_t tid : numbered_entries(folder + "/task")) {
    const std::optional<ProcTask> thread = read_task(fmt::format("{}/task/{}", folder, tid));
    if (!thread || thread->tids.size() != levels) continue;
    std::array<char, task_name_size> name{};
    thread->name.copy(name.data(), name.size() - 1);
    events.push_back(make_state_event(schemas().process, tid, process.pids.front(), process.parent,
                                      name, int32_t{thread->is_kernel_thread ? 1 : 0}, unknown_mode,
                                      no_submode, status_of(*thread), thread->cpu, file_table));
    // The innermost first, as viewers expect.
    for (size_t level = levels; level-- > 0;) {
      events.push_back(make_state_event(schemas().pid_namespace, tid, thread->tids[level],
                                        thread->pids[level], parents[level],
                                        static_cast<int32_t>(level), namespaces[level]));
    }
  }
  for (const auto& [fd, flags, path] : read_open_files(folder)) {
    events.push_back(
        make_state_event(schemas().file, file_table, fd, flags, access_mode(flags), path));
  }
}

// The file has the call's number and arguments, or "running".
void dump_waits(const std::string& folder, std::vector<StateEvent>& events) {
  for (const int32_t tid : numbered_entries(folder + "/task")) {
    const auto words =
        split(read_file(fmt::format("{}/task/{}/syscall", folder, tid)).value_or(""), ' ');
    if (words.size() < 4) continue;
    const auto number = [&](size_t index) {
      return uint64_t{strtoull(words[index].c_str(), nullptr, 0)};
    };
    events.push_back(make_state_event(schemas().wait, tid, static_cast<int16_t>(number(0)),
                                      number(1), static_cast<uint32_t>(number(2)),
                                      static_cast<uint32_t>(number(3))));
  }
}

void dump_arguments(int32_t pid, std::vector<StateEvent>& events) {
  constexpr size_t max_length = 4095;
  std::string text =
      read_file(fmt::format("/proc/{}/cmdline", pid)).value_or("").substr(0, max_length);
  std::ranges::replace(text, '\0', ' ');
  if (!text.empty()) events.push_back(make_state_event(schemas().arguments, pid, text));
}

void dump_block_devices(std::vector<StateEvent>& events) {
  constexpr uint32_t minor_bits = 20;  // of a device number inside the kernel
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/sys/class/block", error), end;
       !error && entry != end; entry.increment(error)) {
    const auto numbers = split(read_file(entry->path() / "dev").value_or(""), ':');
    if (numbers.size() != 2) continue;
    const auto device =
        static_cast<uint32_t>(strtoul(numbers[0].c_str(), nullptr, 10) << minor_bits |
                              strtoul(numbers[1].c_str(), nullptr, 10));
    std::string name = entry->path().filename();
    std::ranges::replace(name, '!', '/');  // as sysfs spells it
    events.push_back(make_state_event(schemas().block_device, device, name));
  }
}

// The process's own stat file would add up the times of all its threads.
std::optional<ProcTask> read_followed(int32_t pid, const Follows& follows,
                                      const std::optional<std::string>& cgroups) {
  std::optional<ProcTask> process = read_task(fmt::format("/proc/{0}/task/{0}", pid));
  if (!process ||
      follows({static_cast<uint64_t>(pid), static_cast<uint64_t>(process->pids.back()),
               process->uid, process->gid, cgroup_id(cgroups, fmt::format("/proc/{}", pid))})) {
    return process;
  }
  return std::nullopt;
}

}  // namespace

bool is_followed(int32_t pid, const Follows& follows) {
  return read_followed(pid, follows, cgroup_root()).has_value();
}

bool records_own_event(const Config& config, std::string_view name) {
  const auto wants_it = [own = own_tracepoint(name)](const Rule& rule) {
    return rule.enabled && rule.spec.domain == Domain::kernel && selects(rule.spec, own);
  };
  return std::ranges::any_of(config.channels, [&](const Channel& channel) {
    return std::ranges::any_of(channel.rules, wants_it);
  });
}

std::vector<StateEvent> dump_state(const Config& config, const Follows& follows) {
  const std::optional<std::string> cgroups = cgroup_root();
  const bool has_waits = records_own_event(config, "tracer:wait");
  const bool has_arguments = records_own_event(config, "tracer:arguments");
  std::vector<StateEvent> events = {make_state_event(schemas().start)};
  for (const int32_t pid : numbered_entries("/proc")) {
    const std::optional<ProcTask> process = read_followed(pid, follows, cgroups);
    if (!process) continue;
    dump_process(fmt::format("/proc/{}", pid), *process, events);
    if (has_waits && !process->is_kernel_thread) dump_waits(fmt::format("/proc/{}", pid), events);
    if (has_arguments) dump_arguments(pid, events);
  }
  if (records_own_event(config, "tracer:connection"))
    std::ranges::move(dump_connections(follows), std::back_inserter(events));
  dump_block_devices(events);
  events.push_back(make_state_event(schemas().end));
  return events;
}

std::vector<StateEvent> dump_final_state(const Config& config, const Follows& follows) {
  std::vector<StateEvent> events;
  if (records_own_event(config, "tracer:connection")) events = dump_connections(follows);
  // Threads that are still blocked have been so until now, although no event has come.
  if (records_own_event(config, "tracer:wait")) events.push_back(make_state_event(schemas().stop));
  return events;
}

}  // namespace tracer::sessiond::kernel
