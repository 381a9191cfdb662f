#pragma once

#include "sessiond/kernel/bpf/generator.h"
#include "sessiond/kernel/bpf/maps.h"

namespace tracer::sessiond::bpf {

// The code that reserves and commits one record. A program may be interrupted at any instruction
// by another that writes to the same ring, so space is claimed by compare-and-swap, with the clock
// read inside the loop:
//   A: loads head, reads time 100, is interrupted
//   B: reads time 110, moves head
//   A: its swap fails, so it reads the time again, and does not follow B with an earlier one
class RingCode {
 public:
  RingCode(Generator& code, const Rings& rings);

  // Sets `ring` to this CPU's, unless that is inactive. For a late CPU the first ring stands in
  // until reserve(), so that the verifier checks the filter only once.
  void enter(Label if_inactive);

  // The body's size and the event's id are in these slots. The size is at most `room`. On success
  // `cursor` points to the body; on failure the loss is counted.
  void reserve(uint32_t room, Label if_lost);
  void commit();

  void count_loss(bool oversized);

  // Sets `held` to a free scratch buffer, or counts a loss.
  void take_scratch(Label if_lost);
  void release_scratch();

  const Address size;
  const Address id;

 private:
  void find_late_ring(Label if_none);
  void claim(Label if_full);
  void plan_new_subbuffer(Label if_full);
  void open_subbuffer();
  void write_header();
  void add_commit(Register position, Register bytes);

  Generator& code_;
  const Rings& rings_;
  int64_t subbuffer_size_;
  int64_t ring_size_;
  Address cpu_;
  Address old_head_;
  Address start_;  // of the record, or of the sub-buffer header before it
  Address total_;  // bytes from there
  Address time_;
  Address attempts_;
};

}  // namespace tracer::sessiond::bpf
