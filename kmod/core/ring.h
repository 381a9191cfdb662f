/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#ifndef TRACER_RING_H
#define TRACER_RING_H

#include <linux/irq_work.h>
#include <linux/wait.h>
#include <asm/local.h>

#include <tracer/abi/module.h>

#include "clock.h"
#include "ring_memory.h"

/* User space can write all of the mapped memory, so the geometry is kept here. */
struct tracer_rings {
	u64 subbuffer_mask;
	u64 ring_mask;
	u32 subbuffer_shift;
	u32 size_limit;
	bool overwrite;
	bool wakes;
	bool wakeup_pending;
	struct tracer_ring_memory memory;
	struct irq_work wakeup_work;
	wait_queue_head_t consumers;
};

struct tracer_slot {
	void *body;
	local_t *commit;
	long size;
};

int tracer_rings_init(struct tracer_rings *rings, const struct tracer_ring_geometry *geometry,
		      bool wakes);
void tracer_rings_destroy(struct tracer_rings *rings);

/*
 * Reserves a record with a body of `size` bytes and writes its header, or counts it as lost.
 * Preemption is off and interrupts are on. The clock is read between the load of `head` and the
 * swap, so a nested writer that comes between makes the swap fail, and times rise with positions.
 */
bool tracer_reserve(struct tracer_rings *rings, struct tracer_kernel_control *control, u32 id,
		    size_t size, struct tracer_slot *slot);

/* Only this CPU writes these words, so its interrupts are kept out without a lock prefix. */
static __always_inline local_t *as_local(u64 *word)
{
	return (local_t *)word;
}

static __always_inline void *tracer_ring_data(struct tracer_rings *rings,
					      struct tracer_kernel_control *control, u64 position)
{
	return (void *)control + TRACER_KERNEL_DATA_OFFSET + (position & rings->ring_mask);
}

static __always_inline local_t *
tracer_commit_count(struct tracer_rings *rings, struct tracer_kernel_control *control, u64 position)
{
	return as_local(&control->commits[(position & rings->ring_mask) >> rings->subbuffer_shift]);
}

/* The usual case of tracer_reserve(). In any other it does nothing, and returns false. */
static __always_inline bool tracer_try_reserve(struct tracer_rings *rings,
					       struct tracer_kernel_control *control, u32 id,
					       size_t size, struct tracer_slot *slot)
{
	u64 head = local_read(as_local(&control->ring.head));
	u64 total = TRACER_COMPACT_SIZE + size;
	u64 now = tracer_clock();
	u32 *header;

	/* At the start of a sub-buffer this counts all of it as used, to force the slow path. */
	if (unlikely(((head - 1) & rings->subbuffer_mask) + total + TRACER_COMPACT_SIZE >
			     rings->subbuffer_mask ||
		     (now - READ_ONCE(control->ring.time_floor)) >> TRACER_TIME_BITS ||
		     id >= TRACER_EXTENDED ||
		     local_cmpxchg(as_local(&control->ring.head), head, head + total) != head))
		return false;

	header = tracer_ring_data(rings, control, head);
	*slot = (struct tracer_slot){ header + 1, tracer_commit_count(rings, control, head),
				      total };
	WRITE_ONCE(control->ring.time_floor, now);
	*header = id | now << TRACER_ID_BITS;
	return true;
}

static __always_inline void tracer_commit(const struct tracer_slot *slot)
{
	/* Pairs with the consumer's acquiring load of the count. */
	smp_wmb();
	local_add(slot->size, slot->commit);
}

/* The daemon adds to these from other CPUs too. */
static inline void tracer_count_loss(struct tracer_kernel_control *control, bool oversized)
{
	atomic64_inc((atomic64_t *)&control->ring.lost);
	if (oversized)
		atomic64_inc((atomic64_t *)&control->ring.oversized);
}

#endif
