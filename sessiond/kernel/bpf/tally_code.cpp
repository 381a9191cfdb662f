#include "sessiond/kernel/bpf/tally_code.h"

namespace tracer::sessiond::bpf {
namespace {

using aggregate::Cell;

void read_text(Generator& code, const filter::Input& field, const kernel::Source& source,
               Address to) {
  const int64_t size = 8 * int64_t{aggregate::words_of(field)};
  for (int64_t at = 0; at < size; at += 8) code.store(8, {frame, to.offset + at}, 0);
  if (field.shape == TRACER_SHAPE_SEQUENCE) {
    code.evaluate_up_to(source.count, size - 1);
    code.address_of(cursor, {r0, 1});
  } else {
    code.move(cursor,
              field.shape == TRACER_SHAPE_ARRAY ? std::min<int64_t>(field.length + 1, size) : size);
  }
  code.evaluate(source.value);
  code.move(r3, r0);
  code.move(r2, cursor);
  code.copy_text(source.from, to);
}

// From the value in `cursor`, into r2. It does not branch, so the verifier checks what follows
// once.
void find_bucket(Generator& code, bool is_signed) {
  code.move(r1, cursor);
  code.move(r2, 1);
  if (is_signed) {
    code.move(r3, cursor);
    code.apply(BPF_ARSH, r3, 63);
    code.apply(BPF_ADD, r2, r3);
    code.apply(BPF_XOR, r3, -1);
    code.apply(BPF_AND, r1, r3);
  }
  for (int64_t power = 5; power >= 0; --power) {
    code.move(r4, r1);
    code.apply(BPF_RSH, r4, int64_t{1} << power);
    code.move(r3, 0);
    code.apply(BPF_SUB, r3, r4);
    code.apply(BPF_RSH, r3, 63);
    code.apply(BPF_LSH, r3, power);
    code.apply(BPF_RSH, r1, r3);
    code.apply(BPF_ADD, r2, r3);
  }
  code.apply(BPF_ADD, r2, r1);
}

// Leaves the address of this CPU's cells in r0.
void find_cells(Generator& code, const kernel::Tally& tally, Address key, int64_t key_size,
                Label if_none) {
  const Label is_new = code.new_label();
  const Label is_full = code.new_label();
  const Label found = code.new_label();
  code.look_up(tally.table, key, is_new);
  code.jump(found);
  code.place(is_new);
  code.map(r1, tally.table);
  code.address_of(r2, key);
  code.map_value(r3, tally.zeros);
  code.move(r4, BPF_NOEXIST);
  code.call(BPF_FUNC_map_update_elem);
  code.look_up(tally.table, key, is_full);
  code.jump(found);
  code.place(is_full);
  for (int64_t at = 0; at < key_size; at += 8) code.store(8, {frame, key.offset + at}, -1);
  code.look_up(tally.table, key, if_none);
  code.place(found);
}

}  // namespace

// The additions are atomic, since an interrupt's event may count in the same cell.
void write_tally(Generator& code, const kernel::Tally& tally, const Operands& operands) {
  const aggregate::Geometry& shape = tally.geometry;
  const auto inputs = std::span(tally.program.inputs).last(shape.key_fields + shape.has_value);
  Address key = code.new_slot();
  int64_t key_size = 8;
  for (const filter::Input& field : inputs.first(shape.key_fields)) {
    for (uint32_t word = 0; word < aggregate::words_of(field); ++word, key_size += 8)
      key = code.new_slot();
  }
  code.store(8, key, r0);
  Address next{frame, key.offset + 8};
  for (const filter::Input& field : inputs.first(shape.key_fields)) {
    if (field.type == TRACER_TYPE_CHAR) {
      read_text(code, field, operands.source(field), next);
    } else {
      operands.load(field);
      code.forget(r0);
      code.store(8, next, r0);
    }
    next.offset += 8 * int64_t{aggregate::words_of(field)};
  }
  if (shape.has_value != 0) {
    operands.load(inputs.back());
    code.forget(r0);
    code.move(cursor, r0);
  }

  const Label done = code.new_label();
  find_cells(code, tally, key, key_size, done);
  if (shape.cells_per_key != 1) {
    find_bucket(code, aggregate::is_signed(inputs.back()));
    code.jump_if(r2, BPF_JGE, aggregate::bucket_count, done);
    code.apply(BPF_LSH, r2, std::countr_zero(sizeof(Cell)));
    code.apply(BPF_ADD, r0, r2);
  }
  if (shape.has_value != 0) code.atomic(BPF_ADD, {r0, offsetof(Cell, sum)}, cursor);
  code.move(r1, 1);
  code.atomic(BPF_ADD, {r0, offsetof(Cell, count)}, r1);
  code.place(done);
}

}  // namespace tracer::sessiond::bpf
