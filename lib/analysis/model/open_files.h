#pragma once

#include <map>

#include "lib/analysis/model/address_space.h"
#include "lib/analysis/model/calls.h"

namespace tracer::analysis {

// Each process's descriptors and mappings, as far as the state dump and its calls show them.
class OpenFiles : public Observer {
 public:
  explicit OpenFiles(World& world) : world_(world) {}

  [[nodiscard]] std::optional<Mapping> mapping_at(const Thread& thread, uint64_t address) {
    return process_of(thread).memory.at(address);
  }

  void dump_table(uint64_t address, int32_t pid) { tables_[address] = pid; }
  void dump_file(const Fields& fields);
  // For a thread whose process is known.
  void join(Thread& thread);
  void fork(const Thread& parent, Thread& child);
  void exec(Thread& thread);
  void enter_call(Thread& thread);
  // `fields` are the exit's.
  void leave_call(Thread& thread, int64_t result, ctf::Siblings fields);
  void on_thread_end(const Thread& thread) override;
  void finish();

 private:
  struct Shared : OpenFile {
    int32_t opener_pid = 0;
    uint32_t openers_descriptors = 0;
    bool is_stream = false;  // it has no positions
  };
  struct Descriptor {
    std::shared_ptr<Shared> file;
    bool closes_on_exec = false;
  };
  struct Process {
    int32_t pid = 0;  // of a table that one thread has to itself, minus its tid
    uint32_t further_threads = 0;
    bool has_first_thread = true;
    Name folder = 0;  // the working one; without a slash, relative to where it began
    std::map<int32_t, Descriptor> descriptors;
    AddressSpace memory;
  };

  Process& process(int32_t pid);
  Process& process_of(const Thread& thread) { return process(world_.pid_of(thread.id)); }
  Process& table_of(const Thread& thread) {
    return thread.has_own_descriptors ? process(-thread.tid) : process_of(thread);
  }
  void copy_table(const Thread& from, int32_t pid);
  void release(int32_t pid);
  void unshare(Thread& thread);
  const std::shared_ptr<Shared>& file_of(Process& process, int64_t fd);
  void install(Process& process, int64_t fd, Descriptor descriptor);
  template <typename Predicate>
  void close_if(Process& process, int64_t first, int64_t last, Predicate predicate);
  void close(Process& process, int64_t first, int64_t last);
  void open(Thread& thread, int64_t fd, std::string_view name, bool is_stream);
  std::string path_of(const Thread& thread);
  void transfer(const Thread& thread, CallClass::Use fd, bool is_write, uint64_t bytes);
  void control(const Thread& thread, int64_t result);
  void map(const Thread& thread, uint64_t start);

  World& world_;
  QuickMap<int32_t, Process> processes_;
  std::unordered_map<uint64_t, int32_t> tables_;  // pids, by the state dump's key
};

}  // namespace tracer::analysis
