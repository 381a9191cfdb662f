// The event path, from the most general route to the fastest.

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

constexpr size_t staging_limit = 768;
using StagingBuffer = std::array<char, staging_limit + staging_slack>;

[[gnu::noinline]] void write_to(const Target& target, const EventType& type, const char* arguments,
                                uint64_t ip) {
  const Channel& channel = *target.channel;
  // Valgrind, which has no rseq, would object to the staging's reads past a string's end.
  if (channel.writer.has_rseq()) {
    alignas(unit) StagingBuffer record;  // NOLINT(*-member-init)
    char* end = stage_contexts(record.data(), channel, ip);
    end = stage_fields<true>(end, &record[staging_limit], type, arguments);
    if (end != nullptr &&
        channel.writer.try_write<true>(target.id, record.data(), end - record.data()))
      return;
  }
  write_pieces(target, type, arguments, ip);
}

// Zeroes the id of a span whose beginning was filtered out, so that the caller emits no end.
void cancel_if_span(const Targets& targets, const char* arguments) {
  if (targets.type != nullptr && targets.type->role == TRACER_ROLE_SPAN_BEGIN) [[unlikely]] {
    store_unaligned(const_cast<char*>(arguments), uint64_t{0});
  }
}

// The routes leave the read section that tracer_emit entered, so that it can jump to them.
[[gnu::noinline]] void write_to_all(const Targets& targets, const char* arguments, uint64_t ip) {
  bool is_kept = false;
  for (const Target& target : targets.all) {
    if (target.filter != nullptr && !target.filter->accepts(arguments, target.words(), ip))
      continue;
    write_to(target, *targets.type, arguments, ip);
    is_kept = true;
  }
  if (!is_kept) cancel_if_span(targets, arguments);
  leave_read_section();
}

[[gnu::noinline]] void write_to_first(const Targets& targets, const char* arguments, uint64_t ip) {
  write_to(targets.first, *targets.type, arguments, ip);
  leave_read_section();
}

// One ring with a filter, which is `IsFast` if it is native code that reads no context.
template <bool IsFast>
[[gnu::aligned(64)]] void filter_for_one(const Targets& targets, const char* arguments,
                                         uint64_t ip) {
  const Target& target = targets.first;
  if (IsFast ? target.filter->native(arguments, nullptr, target.words())
             : target.filter->accepts(arguments, target.words(), ip)) [[unlikely]] {
    return targets.if_accepted(targets, arguments, ip);
  }
  cancel_if_span(targets, arguments);
  leave_read_section();
}

void set_variable(const Targets& targets, const char* arguments, uint64_t /*ip*/) {
  for (const Target& target : targets.all) {
    store_relaxed(target.variables->words[target.id], load_unaligned<int64_t>(arguments));
  }
  leave_read_section();
}

// One ring with rseq. Without contexts and slices, the arguments already are the record. A failed
// first try nearly always means an expired clock anchor. That sets the tail latency of a paced
// loop, so the second try stays on this path.
template <bool HasContexts, bool HasSlices, bool IsSecondTry = false>
[[gnu::noinline, gnu::aligned(64)]] void write_to_one(const Targets& targets, const char* arguments,
                                                      uint64_t ip) {
  const Channel& channel = *targets.first.channel;
  const auto try_write = [&](const char* body, size_t size) __attribute__((always_inline)) {
    return channel.writer.try_write<IsSecondTry>(targets.first.id, body, size, IsSecondTry);
  };
  bool written = false;
  if constexpr (HasContexts || HasSlices) {
    alignas(unit) StagingBuffer record;  // NOLINT(*-member-init)
    char* end = HasContexts ? stage_contexts(record.data(), channel, ip) : record.data();
    end = stage_fields<HasSlices>(end, &record[staging_limit], *targets.type, arguments);
    written = end != nullptr && try_write(record.data(), end - record.data());
  } else {
    written = try_write(arguments, targets.type->trailing_bytes);
  }
  if (!written) [[unlikely]] {
    return IsSecondTry ? write_to_first(targets, arguments, ip)
                       : write_to_one<HasContexts, HasSlices, true>(targets, arguments, ip);
  }
  leave_read_section();
}

[[gnu::always_inline]] inline void take_route(const void* handle, const void* arguments,
                                              uint64_t ip) {
  enter_read_section();
  const Targets& targets = *load_acquire(static_cast<const EventType*>(handle)->targets);
  targets.route(targets, static_cast<const char*>(arguments), ip);
}

Route route_to_first(const Targets& targets) {
  if (!targets.first.channel->writer.has_rseq()) return write_to_first;
  const bool has_slices = !targets.type->steps.empty();
  if (targets.first.channel->has_contexts()) {
    return has_slices ? write_to_one<true, true> : write_to_one<true, false>;
  }
  return has_slices ? write_to_one<false, true> : write_to_one<false, false>;
}

}  // namespace

constinit const Targets EventType::no_targets{write_to_all};

void choose_routes(Targets& targets) {
  const Filter* filter = targets.first.filter;
  if (targets.type->role == TRACER_ROLE_VARIABLE) {
    targets.route = set_variable;
  } else if (targets.all.size() != 1) {
    targets.route = write_to_all;
  } else if (filter == nullptr) {
    targets.route = route_to_first(targets);
  } else {
    const bool is_fast = filter->native != nullptr && !filter->reads_contexts;
    targets.route = is_fast ? filter_for_one<true> : filter_for_one<false>;
    targets.if_accepted = route_to_first(targets);
  }
}

[[gnu::noinline]] void emit_from(const void* handle, const void* arguments, uint64_t ip) {
  const ReaderRegistration registration;
  take_route(handle, arguments, ip);
}

}  // namespace tracer::library

[[gnu::noinline, gnu::aligned(64)]] void tracer_emit(const void* handle, const void* arguments) {
  const auto ip = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  if (tracer::library::thread_state.sections == nullptr) [[unlikely]] {
    return tracer::library::emit_from(handle, arguments, ip);
  }
  tracer::library::take_route(handle, arguments, ip);
}
