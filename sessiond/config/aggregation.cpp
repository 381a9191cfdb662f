#include "sessiond/config/aggregation.h"

#include <bpf/bpf.h>
#include <fmt/format.h>

#include "lib/base/file.h"
#include "lib/output/format/escape.h"
#include "lib/ring/ring_file.h"
#include "sessiond/common/grant_handle.h"

namespace tracer::sessiond {
namespace {

using aggregate::Cell;

// `clear` keeps what it reads, so a count and a sum of different moments would never agree again.
Cell read_whole(const Cell& cell) {
  constexpr int max_attempts = 1000;
  Cell copy{};
  for (int attempt = 0; attempt < max_attempts; ++attempt) {
    copy = {load_acquire(cell.count), load_acquire(cell.sum)};
    if (copy.count == load_relaxed(cell.count)) break;
  }
  return copy;
}

// A text that fills its words may have been cut.
std::string text_of(std::span<const uint64_t> words) {
  constexpr size_t longest = 8 * aggregate::max_text_words - 1;
  const auto* bytes = reinterpret_cast<const char*>(words.data());
  const std::string_view text(bytes, strnlen(bytes, words.size_bytes()));
  output::TextBuffer valid;
  output::append_utf8(valid, text.substr(0, longest - 1));
  return valid.take() + (text.size() >= longest ? "…" : "");
}

std::string decimal(uint64_t value, bool is_signed) {
  return is_signed ? std::to_string(static_cast<int64_t>(value)) : std::to_string(value);
}

}  // namespace

Aggregation::Aggregation(const RuleSpec& rule)
    : definition(rule.aggregate, rule.by), geometry(definition.geometry(ring::possible_cpus())) {}

uint32_t Aggregation::enroll(const filter::Scope& event, std::optional<uint32_t> number) {
  EventType type{event.event->name, {}};
  std::string signature = type.name;
  for (const filter::Meaning& operand : definition.operands(event)) {
    type.operands.push_back({operand.input, {operand.labels.begin(), operand.labels.end()}});
    signature += fmt::format("/{} {}", operand.input.type, aggregate::words_of(operand.input));
    for (const auto& [name, value] : operand.labels)
      signature += fmt::format(" {}={}", name, value);
  }
  const std::lock_guard lock(mutex_);
  has_signed_value_ |= geometry.has_value != 0 && aggregate::is_signed(type.operands.back().input);
  if (!number) number = numbers_.try_emplace(signature, numbers_.size()).first->second;
  events_.try_emplace(*number, std::move(type));
  return *number;
}

Aggregation::UserTable::UserTable(const aggregate::Geometry& geometry, Fd memory)
    : handle(new_handle()),
      file(std::make_shared<Fd>(std::move(memory))),
      mapping(file->get(), aggregate::Table::size(geometry)),
      table(geometry, &mapping.at<char>(0)) {}

const Aggregation::UserTable& Aggregation::user_table(uint32_t uid) {
  const std::lock_guard lock(mutex_);
  if (!user_tables_.contains(uid)) {
    Fd file = create_sealed_memory("tracer-aggregates", aggregate::Table::size(geometry));
    if (!file) fail_errno("cannot make a table for aggregates");
    user_tables_.try_emplace(uid, geometry, std::move(file)).first->second.table.active() =
        users_are_active_ ? 1 : 0;
  }
  return user_tables_.at(uid);
}

void Aggregation::set_users_active(bool active) {
  const std::lock_guard lock(mutex_);
  users_are_active_ = active;
  for (const auto& [uid, user] : user_tables_) store_release(user.table.active(), active ? 1 : 0);
}

int Aggregation::kernel_map(uint32_t key_words) {
  const std::lock_guard lock(mutex_);
  if (!kernel_maps_.contains(key_words)) {
    Fd map(bpf_map_create(BPF_MAP_TYPE_PERCPU_HASH, "tracer_tallies", 8 * key_words,
                          sizeof(Cell) * geometry.cells_per_key, geometry.capacity + 1, nullptr));
    const std::vector<uint64_t> overflow(key_words, UINT64_MAX);
    const std::vector<Cell> zeros(size_t{geometry.cells_per_key} * geometry.cpu_count);
    if (!map || bpf_map_update_elem(map.get(), overflow.data(), zeros.data(), BPF_ANY) != 0)
      fail_errno("the kernel refuses a table for aggregates");
    kernel_maps_[key_words] = std::move(map);
  }
  return kernel_maps_.at(key_words).get();
}

int Aggregation::kernel_zeros() {
  const std::lock_guard lock(mutex_);
  if (!kernel_zeros_) {
    kernel_zeros_.reset(bpf_map_create(BPF_MAP_TYPE_ARRAY, "tracer_zeros", sizeof(uint32_t),
                                       sizeof(Cell) * geometry.cells_per_key, 1, nullptr));
    if (!kernel_zeros_) fail_errno("the kernel refuses a table for aggregates");
  }
  return kernel_zeros_.get();
}

// A key is whole before anything is counted under it, so the counts are read first. One that names
// no event was not written by libtracer, and goes with the overflow.
void Aggregation::add_cells(Cells& all, std::span<const uint64_t> key, const Cell* cells) const {
  std::vector<Cell>* sums = nullptr;
  for (size_t index = 0; index < geometry.cells_per_key; ++index) {
    const auto [count, sum] = read_whole(cells[index]);
    if (count == 0) continue;
    if (sums == nullptr) {
      std::vector<uint64_t> words(key.begin(), key.end());
      const auto event =
          key.empty() || words[0] > UINT32_MAX ? events_.end() : events_.find(words[0]);
      size_t size = event == events_.end() ? 0 : 1;
      for (size_t field = 0; size != 0 && field < geometry.key_fields; ++field)
        size += aggregate::words_of(event->second.operands[field].input);
      words.resize(size);
      sums = &all.try_emplace(std::move(words), geometry.cells_per_key).first->second;
    }
    (*sums)[index].count += count;
    (*sums)[index].sum += sum;
  }
}

Aggregation::Cells Aggregation::collect() const {
  Cells all;
  for (const auto& [uid, user] : user_tables_) {
    const aggregate::Table& table = user.table;
    for (uint32_t entry = 0; entry <= table.last_entry(); ++entry) {
      const auto key =
          std::span(table.key(entry))
              .first(entry == aggregate::Table::overflow ? 0 : aggregate::max_key_words);
      for (uint32_t cpu = 0; cpu <= geometry.cpu_count; ++cpu)
        add_cells(all, key, table.cells(entry, cpu));
    }
  }
  std::vector<Cell> values(size_t{geometry.cells_per_key} * geometry.cpu_count);
  for (const auto& [words, map] : kernel_maps_) {
    std::vector<uint64_t> key(words);
    for (const void* previous = nullptr; bpf_map_get_next_key(map.get(), previous, key.data()) == 0;
         previous = key.data()) {
      if (bpf_map_lookup_elem(map.get(), key.data(), values.data()) != 0)
        fail_errno("cannot read the kernel's aggregates");
      for (size_t first = 0; first < values.size(); first += geometry.cells_per_key)
        add_cells(all, key, &values[first]);
    }
  }
  return all;
}

AggregateRow Aggregation::describe(std::span<const uint64_t> key) const {
  AggregateRow row;
  if (key.empty()) return row;
  const EventType& event = events_.at(key[0]);
  row.event = event.name;
  key = key.subspan(1);
  for (const auto& [input, labels] : std::span(event.operands).first(geometry.key_fields)) {
    const auto label = std::ranges::find(labels, static_cast<int64_t>(key[0]), &Label::value);
    if (input.type == TRACER_TYPE_CHAR) {
      row.key.push_back({text_of(key.first(aggregate::words_of(input)))});
    } else if (label != labels.end()) {
      row.key.push_back({label->name});
    } else {
      row.key.push_back({decimal(key[0], aggregate::is_signed(input)), true});
    }
    key = key.subspan(aggregate::words_of(input));
  }
  return row;
}

std::vector<AggregateRow> Aggregation::read() const {
  const std::lock_guard lock(mutex_);
  // Keys that read alike are one row: those of two builds of a program, or texts that were cut.
  std::map<std::vector<std::string>, std::pair<AggregateRow, uint64_t>> merged;
  for (const auto& [key, cells] : collect()) {
    const AggregateRow described = describe(key);
    std::vector<std::string> name{described.event};
    for (const KeyValue& value : described.key) name.push_back(value.text);
    auto& [row, sum] = merged.try_emplace(name, described, 0).first->second;
    if (cells.size() > 1) row.buckets.resize(cells.size());
    const auto cleared = cleared_.find(key);
    for (size_t index = 0; index < cells.size(); ++index) {
      const Cell before = cleared != cleared_.end() ? cleared->second[index] : Cell{};
      row.count += cells[index].count - before.count;
      sum += cells[index].sum - before.sum;
      if (cells.size() > 1) row.buckets[index] += cells[index].count - before.count;
    }
    const bool is_signed = key.empty()
                               ? has_signed_value_
                               : geometry.has_value != 0 &&
                                     aggregate::is_signed(events_.at(key[0]).operands.back().input);
    if (geometry.has_value != 0) row.sum = decimal(sum, is_signed);
  }
  std::vector<AggregateRow> rows;
  for (auto& [name, total] : merged) {
    if (total.first.count != 0) rows.push_back(std::move(total.first));
  }
  std::ranges::stable_sort(rows, std::greater(), [](const AggregateRow& row) {
    return std::pair(!row.event.empty(), row.count);
  });
  return rows;
}

void Aggregation::clear() {
  const std::lock_guard lock(mutex_);
  cleared_ = collect();
}

}  // namespace tracer::sessiond
