// The event path, from the quickest route to the most general.

#include "libtracer/emit.h"

#include "libtracer/rcu.h"
#include "libtracer/staging.h"

namespace tracer::library {
namespace {

// Any event on any ring: the record is copied from wherever its parts lie.
[[gnu::noinline]] void write_pieces(const Target& target, const EventType& type,
                                    const char* arguments, uint64_t ip) {
  // NOLINTBEGIN(cppcoreguidelines-pro-type-member-init)
  std::array<ring::Piece, 3 * TRACER_MAX_FIELDS + 8> pieces;
  std::array<uint32_t, TRACER_MAX_FIELDS> counts;
  // NOLINTEND(cppcoreguidelines-pro-type-member-init)
  size_t piece_count = 1;
  uint64_t total = 0;
  const auto add = [&](const void* data, uint64_t size, bool is_text = false) {
    if (size != 0) pieces[piece_count++] = {data, static_cast<size_t>(size), is_text};
    total += size;
  };

  for (const Channel::Run run : target.channel->context_runs()) {
    add(reinterpret_cast<const char*>(&current_contexts()) + run.offset, run.size);
  }
  if (target.channel->records_ip) add(&ip, sizeof ip);
  uint32_t* count = counts.data();
  for (const Step& step : type.steps) {
    add(arguments, step.scalar_bytes);
    const auto slice = load_unaligned<tracer_slice>(arguments + step.scalar_bytes);
    arguments += step.scalar_bytes + sizeof slice;
    if (step.shape == TRACER_SHAPE_STRING) {
      const uint64_t limit = std::min<uint64_t>(text_limit(slice), TRACER_MAX_EVENT_SIZE);
      add(text_of(slice), strnlen(text_of(slice), limit), true);
      add("", 1);
      continue;
    }
    *count = element_count(step, slice);
    if (step.shape == TRACER_SHAPE_SEQUENCE) add(count, sizeof *count);
    add(reinterpret_cast<const void*>(slice.address), uint64_t{*count++} * step.element_size);
  }
  add(arguments, type.trailing_bytes);
  target.channel->writer.write(target.id, {pieces.data(), piece_count}, total);
}

// Leaves the read section that its caller entered, so that the caller can jump here.
[[gnu::noinline]] void write_staged(const EventType& type, const char* arguments, uint64_t ip,
                                    const Targets& targets) {
  constexpr size_t limit = 768;
  alignas(unit) std::array<char, limit + staging_slack> record;  // NOLINT(*-member-init)
  for (const Target& target : targets.all) {
    const Channel& channel = *target.channel;
    // Valgrind, which has no rseq, would object to the staging's reads past a string's end.
    if (channel.writer.has_rseq()) [[likely]] {
      const char* end = stage_record(record.data(), &record[limit], channel, type, arguments, ip);
      if (end != nullptr && channel.writer.try_write<true>(target.id, record.data(),
                                                           end - record.data())) [[likely]] {
        continue;
      }
    }
    write_pieces(target, type, arguments, ip);
  }
  urcu_bp_read_unlock();
}

}  // namespace

[[gnu::noinline]] void emit_from(const void* handle, const void* arguments, uint64_t ip) {
  if (!is_known_reader() && !become_known_reader()) return;
  const auto& type = *static_cast<const EventType*>(handle);
  urcu_bp_read_lock();
  write_staged(type, static_cast<const char*>(arguments), ip, *load_acquire(type.targets));
}

}  // namespace tracer::library

// Makes no call unless it has to, and then as its last act, so that it needs no stack frame.
[[gnu::noinline, gnu::aligned(64)]] void tracer_emit(const void* handle, const void* arguments) {
  using namespace tracer::library;  // NOLINT(google-build-using-namespace)
  if (!is_known_reader()) [[unlikely]] {
    return emit_from(handle, arguments, reinterpret_cast<uintptr_t>(__builtin_return_address(0)));
  }
  if (URCU_TLS(urcu_bp_reader) == nullptr) __builtin_unreachable();
  const auto& type = *static_cast<const EventType*>(handle);
  urcu_bp_read_lock();
  const Targets& targets = *tracer::load_acquire(type.targets);
  if (targets.plain_writer != nullptr &&
      targets.plain_writer->try_write<false>(targets.plain_id, arguments, type.trailing_bytes))
      [[likely]] {
    urcu_bp_read_unlock();
    return;
  }
  write_staged(type, static_cast<const char*>(arguments),
               reinterpret_cast<uintptr_t>(__builtin_return_address(0)), targets);
}
