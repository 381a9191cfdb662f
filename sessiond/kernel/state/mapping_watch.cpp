#include "sessiond/kernel/state/mapping_watch.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/ring/ring_file.h"
#include "sessiond/common/rollback.h"
#include "sessiond/kernel/system/requirements.h"

namespace tracer::sessiond::kernel {
namespace {

constexpr size_t page_size = 4096;
constexpr size_t data_size = 64 * page_size;  // about 2,000 mappings
constexpr int batch_ms = 2;

// PERF_RECORD_MMAP2, up to its path.
struct MappingRecord {
  perf_event_header header;
  int32_t pid;
  int32_t tid;
  uint64_t address;
  uint64_t size;
  uint64_t offset;
  uint64_t device;
  uint64_t inode;
  uint64_t generation;
  uint32_t rights;
  uint32_t flags;
};

// PERF_RECORD_FORK, and the first member of PERF_RECORD_COMM and PERF_RECORD_MMAP2.
struct ProcessRecord {
  perf_event_header header;
  int32_t pid;
  int32_t parent;
};

struct LossRecord {
  perf_event_header header;
  uint64_t id;
  uint64_t count;
};

// Empty if the CPU is offline.
Fd open_event(pid_t command, uint32_t cpu) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  // Not `build_id`: the kernel would then mark other tools' records, perf's too, as having one.
  attributes.mmap = attributes.mmap2 = 1;
  attributes.task = attributes.comm = attributes.comm_exec = 1;
  attributes.sample_type = PERF_SAMPLE_TIME;
  attributes.sample_id_all = attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  attributes.inherit = command != 0 ? 1 : 0;
  attributes.watermark = 1;
  attributes.wakeup_watermark = 1;
  Fd event(static_cast<int>(syscall(SYS_perf_event_open, &attributes, command != 0 ? command : -1,
                                    cpu, -1, PERF_FLAG_FD_CLOEXEC)));
  if (!event && errno != ENODEV) fail_perf("cannot watch which files processes run");
  return event;
}

uint64_t time_of(std::string_view record) {
  return load_unaligned<uint64_t>(&record[record.size() - sizeof(uint64_t)]);
}

std::string_view path_of(std::string_view record) {
  record.remove_prefix(sizeof(MappingRecord));
  return record.substr(0, record.find('\0'));
}

CodeMapping decode_mapping(std::string_view bytes, CodeMappingReader& files) {
  const auto record = load_unaligned<MappingRecord>(bytes.data());
  CodeMapping mapping{record.pid,
                      time_of(bytes),
                      record.address,
                      record.size,
                      record.offset,
                      {},
                      std::string(path_of(bytes))};
  mapping.build_id = files.build_id_of(mapping, record.inode);
  return mapping;
}

}  // namespace

MappingWatch::Buffer::Buffer(Fd opened)
    : event(std::move(opened)), memory(event.get(), page_size + data_size) {}

std::string MappingWatch::Buffer::take() const {
  auto& control = memory.at<perf_event_mmap_page>(0);
  const uint64_t head = load_acquire(control.data_head);
  std::string records;
  for (uint64_t at = control.data_tail; at < head;) {
    const size_t size = std::min(head - at, data_size - at % data_size);
    records.append(&memory.at<char>(page_size + at % data_size), size);
    at += size;
  }
  store_release(control.data_tail, head);
  return records;
}

MappingWatch::MappingWatch(pid_t command, const Credentials& user, std::atomic<uint64_t>& missed,
                           Wants wants, Deliver deliver, OnProcesses on_processes)
    : command_(command),
      user_(user),
      missed_(missed),
      wants_(std::move(wants)),
      deliver_(std::move(deliver)),
      on_processes_(std::move(on_processes)),
      ending_(create_eventfd()) {
  for (uint32_t cpu = 0; cpu < ring::possible_cpus(); ++cpu) {
    if (Fd event = open_event(command, cpu)) buffers_.try_emplace(cpu, std::move(event));
  }
  thread_ = std::thread(&MappingWatch::watch, this);
}

MappingWatch::~MappingWatch() { stop(); }

void MappingWatch::stop() {
  if (!thread_.joinable()) return;
  eventfd_write(ending_.get(), 1);
  thread_.join();
  eventfd_t ignored = 0;
  eventfd_read(ending_.get(), &ignored);
}

// A task's event, unlike a CPU's, can be opened while the CPU is offline, and outlasts that.
void MappingWatch::add_cpu(uint32_t cpu) {
  Fd event = command_ == 0 ? open_event(0, cpu) : Fd();
  if (!event) return;
  stop();
  Rollback restart;
  restart.add([this] { thread_ = std::thread(&MappingWatch::watch, this); });
  buffers_.erase(cpu);
  buffers_.try_emplace(cpu, std::move(event));
}

void MappingWatch::watch() {
  std::vector<pollfd> watched{{ending_.get(), POLLIN, 0}};
  for (const auto& [cpu, buffer] : buffers_) watched.push_back({buffer.event.get(), POLLIN, 0});
  for (bool is_last = false; !is_last;) {
    poll(watched.data(), watched.size(), -1);
    // An event whose processes have all ended stays ready for ever.
    std::erase_if(watched, [](const pollfd& one) { return (one.revents & POLLHUP) != 0; });
    is_last = poll(watched.data(), 1, batch_ms) > 0;
    try {
      drain();
    } catch (const Error& error) {
      log("cannot record which files processes run: {}", error.what());
    }
  }
}

void MappingWatch::drain() {
  CodeMappingReader files(user_);
  std::map<int32_t, bool> wanted;
  const auto wants = [&](int32_t pid) {
    if (!wanted.contains(pid)) wanted[pid] = wants_(pid);
    return wanted[pid];
  };
  std::vector<StateEvent> events;
  std::vector<int32_t> processes;
  const auto add_process = [&](std::string_view record, int32_t pid, int32_t parent) {
    if (!wants(pid)) return;
    events.push_back(AddressSpace{pid, time_of(record), parent}.event());
    if (processes.empty() || processes.back() != pid) processes.push_back(pid);
  };
  const auto take = [&](std::string_view record) {
    const auto [header, pid, parent] = load_unaligned<ProcessRecord>(record.data());
    if (header.type == PERF_RECORD_LOST) {
      missed_ += load_unaligned<LossRecord>(record.data()).count;
    } else if (header.type == PERF_RECORD_MMAP2) {
      if (path_of(record) != "//anon" && wants(pid))
        events.push_back(decode_mapping(record, files).event());
    } else if (header.type == PERF_RECORD_FORK) {
      const bool is_thread = pid == parent;
      if (!is_thread) add_process(record, pid, parent);
    } else if (header.type == PERF_RECORD_COMM && (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) {
      add_process(record, pid, 0);
    }
  };
  for (const auto& [cpu, buffer] : buffers_) {
    const std::string records = buffer.take();
    for (std::string_view rest = records; !rest.empty();) {
      const size_t size = load_unaligned<perf_event_header>(rest.data()).size;
      take(rest.substr(0, size));
      rest.remove_prefix(size);
    }
  }
  if (on_processes_ && !processes.empty()) on_processes_(processes);
  if (!events.empty()) deliver_(events);
}

}  // namespace tracer::sessiond::kernel
