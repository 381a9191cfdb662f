#include "libtracer/aggregate.h"

#include <sys/mman.h>

#include "lib/arch/cpu.h"
#include "libtracer/emit.h"
#include "libtracer/rcu.h"

namespace tracer::library {
namespace {

using filter::Input;

std::span<const Input> operands_of(const Target& target) {
  const aggregate::Geometry& shape = target.table->table.geometry;
  return std::span(target.filter->inputs.data(), target.filter->inputs.size())
      .last(shape.key_fields + shape.has_value);
}

bool accepts_all(const Target& target) {
  return target.filter->code[0].operation == filter::Operation::accept;
}

[[gnu::always_inline]] inline arch::rseq::Counter counter_at(const Tally& tally,
                                                             aggregate::Cell& cell) {
  return {tally.table.geometry.cpu_count, tally.cpu_stride, &cell.count, &tally.table.active()};
}

bool count_any(const Target& target, const char* arguments, uint64_t ip) {
  const Filter& filter = *target.filter;
  const aggregate::Table& table = target.tally.table;
  if (load_relaxed(table.active()) == 0) return false;
  const FilterContexts contexts = filter.contexts(ip);
  const filter::ApplicationEvent event{filter.inputs.data(), arguments,
                                       reinterpret_cast<const char*>(&contexts), target.words()};
  if (!accepts_all(target) && !filter.accepts(event)) return false;

  aggregate::Key key;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  key[0] = target.id;
  size_t words = 1;
  const aggregate::Geometry& shape = table.geometry;
  auto number = static_cast<uint16_t>(filter.inputs.size() - shape.key_fields - shape.has_value);
  for (uint32_t left = shape.key_fields; left != 0; --left, ++number) {
    const uint32_t size = aggregate::words_of(filter.inputs[number]);
    if (filter.inputs[number].type == TRACER_TYPE_CHAR) {
      const auto [text, limit] = event.text(number);
      std::fill_n(&key[words], size, 0);
      std::memcpy(&key[words], text, strnlen(text, std::min<uint64_t>(limit, 8 * size - 1)));
    } else {
      key[words] = event.scalar(number);
    }
    words += size;
  }
  const uint64_t value = shape.has_value != 0 ? event.scalar(number) : 0;
  const uint32_t entry = table.entry_for({key.data(), words});
  const uint32_t bucket =
      shape.cells_per_key == 1
          ? 0
          : aggregate::bucket_of(value, aggregate::is_signed(filter.inputs[number]));
  const bool is_counted =
      restartable_area != 0 &&
      arch::rseq::count(restartable_area, counter_at(target.tally, table.cells(entry)[bucket]),
                        value);
  if (!is_counted && load_relaxed(table.active()) != 0)
    arch::count_atomically(&table.cells(entry, shape.cpu_count)[bucket].count, value);
  return true;
}

// A load that is wider than the caller's store would wait for that to reach the cache.
[[gnu::always_inline]] inline uint64_t read(const Tally::Integer& integer, const char* arguments) {
  const char* at = arguments + integer.offset;
  if (integer.size == 8) return load_unaligned<uint64_t>(at);
  const uint64_t bits = integer.size == 4   ? load_unaligned<uint32_t>(at)
                        : integer.size == 2 ? load_unaligned<uint16_t>(at)
                                            : load_unaligned<uint8_t>(at);
  return (bits ^ integer.sign) - integer.sign;
}

// For no filter, and operands that are integers of the event itself. False if nothing happened.
template <size_t Keys, bool HasValue>
[[gnu::always_inline]] inline bool try_count(const Target& target, const char* arguments) {
  const Tally& tally = target.tally;
  std::array<uint64_t, 1 + Keys> key{target.id};
  for (size_t number = 0; number != Keys; ++number)
    key[1 + number] = read(tally.integers[number], arguments);
  const uint32_t entry = tally.table.find_quickly(key);
  if (entry == aggregate::Table::overflow) return false;
  aggregate::Cell* cell = tally.table.cells(entry);
  if (!HasValue) return arch::rseq::count(restartable_area, counter_at(tally, *cell));
  const uint64_t value = read(tally.integers[Keys], arguments);
  if (tally.table.geometry.cells_per_key != 1)
    cell += aggregate::bucket_of(value, tally.integers[Keys].sign != 0);
  return arch::rseq::count(restartable_area, counter_at(tally, *cell), value);
}

template <size_t Keys, bool HasValue>
constexpr Tally for_integers{
    [](const Target& target, const char* arguments, uint64_t ip) {
      return try_count<Keys, HasValue>(target, arguments) || count_any(target, arguments, ip);
    },
    [](const Targets& targets, const char* arguments, uint64_t ip) {
      if (!try_count<Keys, HasValue>(targets.all[0], arguments)) [[unlikely]]
        return take_general_route(targets, arguments, ip);
      leave_read_section();
    }};

}  // namespace

AggregateTable* AggregateTable::map(const aggregate::Geometry& shape, int file) {
  const size_t size = aggregate::Table::size(shape);
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) return nullptr;
  madvise(memory, size, MADV_DONTDUMP);
  auto* granted = create<AggregateTable>();
  if (granted == nullptr) munmap(memory, size);
  if (granted != nullptr) granted->table = {shape, memory};
  return granted;
}

AggregateTable::~AggregateTable() {
  munmap(&table.active(), aggregate::Table::size(table.geometry));
}

Tally plan_tally(const Target& target) {
  static constexpr std::array quick{&for_integers<0, false>, &for_integers<0, true>,
                                    &for_integers<1, false>, &for_integers<1, true>,
                                    &for_integers<2, false>, &for_integers<2, true>};
  const aggregate::Table& table = target.table->table;
  const std::span<const Input> operands = operands_of(target);
  const size_t kind = 2 * table.geometry.key_fields + table.geometry.has_value;
  const bool is_quick =
      kind < quick.size() && accepts_all(target) && restartable_area != 0 &&
      std::ranges::all_of(operands, [](const Input& input) {
        return input.origin == filter::Origin::field && input.type != TRACER_TYPE_CHAR;
      });
  Tally tally = is_quick ? *quick[kind] : Tally{count_any};
  tally.table = table;
  tally.cpu_stride = aggregate::Table::cpu_stride(table.geometry);
  for (size_t number = 0; is_quick && number < operands.size(); ++number) {
    const uint32_t size = field_types[operands[number].type].size;
    tally.integers[number] = {
        operands[number].index, size,
        aggregate::is_signed(operands[number]) ? uint64_t{1} << (8 * size - 1) : 0};
  }
  return tally;
}

// An event that never happens takes an entry this way, so half are left for those that do.
arch::rseq::Counter plain_counter(const Target& target) {
  const aggregate::Table& table = target.tally.table;
  if (target.tally.route == nullptr || !operands_of(target).empty() ||
      table.last_entry() >= table.geometry.capacity / 2)
    return {};
  return counter_at(target.tally, *table.cells(table.entry_for(std::array{uint64_t{target.id}})));
}

}  // namespace tracer::library
