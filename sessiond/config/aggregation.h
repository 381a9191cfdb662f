#pragma once

#include <map>
#include <mutex>

#include "lib/aggregate/definition.h"
#include "lib/base/fd.h"
#include "lib/base/shared_mapping.h"
#include "lib/protocol/model.h"

namespace tracer::sessiond {

// The aggregates of one rule, and the memory in which applications or the kernel keep them. All
// copies of the rule share it, and any thread may call it.
class Aggregation {
 public:
  explicit Aggregation(const RuleSpec& rule);

  // The first word of the event's keys. A system call brings its own, since calls share their code.
  uint32_t enroll(const filter::Scope& event, std::optional<uint32_t> number = {});

  // Each user's applications have their own, so that none can change another's counts.
  struct UserTable {
    UserTable(const aggregate::Geometry& geometry, Fd memory);

    uint64_t handle;
    std::shared_ptr<const Fd> file;
    SharedMapping mapping;
    aggregate::Table table;
  };
  const UserTable& user_table(uint32_t uid);
  void set_users_active(bool active);

  // A hash with a value for each CPU. Its key of all ones is for the keys that find no room.
  int kernel_map(uint32_t key_words);
  int kernel_zeros();  // an array of one value

  [[nodiscard]] std::vector<AggregateRow> read() const;
  void clear();

  const aggregate::Definition definition;
  const aggregate::Geometry geometry;

 private:
  struct Operand {
    filter::Input input;
    std::vector<Label> labels;
  };
  struct EventType {
    std::string name;
    std::vector<Operand> operands;
  };
  // By key. The empty one is the overflow's.
  using Cells = std::map<std::vector<uint64_t>, std::vector<aggregate::Cell>>;

  [[nodiscard]] Cells collect() const;
  void add_cells(Cells& all, std::span<const uint64_t> key, const aggregate::Cell* cells) const;
  [[nodiscard]] AggregateRow describe(std::span<const uint64_t> key) const;

  mutable std::mutex mutex_;
  std::map<uint32_t, EventType> events_;
  std::map<std::string, uint32_t> numbers_;  // by name and operands
  bool has_signed_value_ = false;
  bool users_are_active_ = false;
  std::map<uint32_t, UserTable> user_tables_;
  std::map<uint32_t, Fd> kernel_maps_;  // by the size of their keys
  Fd kernel_zeros_;
  Cells cleared_;  // writers never stop, so clearing only notes what to subtract
};

}  // namespace tracer::sessiond
