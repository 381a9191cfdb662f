// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "ring.h"

/* A swap fails only if an interrupt wrote an event within a few instructions. */
#define MAX_ATTEMPTS 16

static void wake_consumers(struct irq_work *work)
{
	struct tracer_rings *rings = container_of(work, struct tracer_rings, wakeup_work);

	wake_up_interruptible(&rings->consumers);
}

static bool is_valid(const struct tracer_ring_geometry *geometry)
{
	return geometry->cpu_count == nr_cpu_ids && is_power_of_2(geometry->subbuffer_size) &&
	       geometry->subbuffer_size >= PAGE_SIZE && is_power_of_2(geometry->subbuffer_count) &&
	       geometry->subbuffer_count >= 2 &&
	       geometry->subbuffer_count <= TRACER_KERNEL_MAX_SUBBUFFERS &&
	       (u64)geometry->subbuffer_size * geometry->subbuffer_count <=
		       TRACER_KERNEL_MAX_RING_SIZE;
}

int tracer_rings_init(struct tracer_rings *rings, const struct tracer_ring_geometry *geometry,
		      bool wakes)
{
	size_t ring_size = (size_t)geometry->subbuffer_size * geometry->subbuffer_count;
	size_t stride = TRACER_KERNEL_DATA_OFFSET + ring_size + TRACER_KERNEL_SLACK;

	init_irq_work(&rings->wakeup_work, wake_consumers);
	init_waitqueue_head(&rings->consumers);
	if (!is_valid(geometry))
		return -EINVAL;
	rings->subbuffer_mask = geometry->subbuffer_size - 1;
	rings->subbuffer_shift = ilog2(geometry->subbuffer_size);
	rings->ring_mask = ring_size - 1;
	rings->size_limit = geometry->subbuffer_size - TRACER_SUBBUFFER_OVERHEAD;
	rings->overwrite = geometry->overwrite;
	rings->wakes = wakes;
	return tracer_ring_memory_init(&rings->memory, stride);
}

/* Also after a tracer_rings_init that failed. No writer may be left. */
void tracer_rings_destroy(struct tracer_rings *rings)
{
	irq_work_sync(&rings->wakeup_work);
	tracer_ring_memory_destroy(&rings->memory);
}

static bool may_enter(struct tracer_rings *rings, struct tracer_kernel_control *control, u64 start)
{
	u64 laps = start >> fls64(rings->ring_mask);

	/* An interrupted writer may still be in the sub-buffer's last lap. */
	if (rings->overwrite)
		return (u64)local_read(tracer_commit_count(rings, control, start)) >=
		       laps << rings->subbuffer_shift;
	/* Pairs with the consumer's releasing store: it has copied what lies below. */
	return (s64)(start - smp_load_acquire(&control->ring.tail)) <=
	       (s64)(rings->ring_mask - rings->subbuffer_mask);
}

/*
 * The wake-up takes locks and is itself traced, so it happens later, in an irq_work. A CPU that is
 * going offline might never run it, and while it is pending no other CPU can wake the consumer.
 * Only one is sent until the consumer reads, or each wake-up's own events could cause the next.
 */
static void close_subbuffer(struct tracer_rings *rings, struct tracer_kernel_control *control,
			    u64 head, u64 end)
{
	struct tracer_slot padding = { tracer_ring_data(rings, control, head),
				       tracer_commit_count(rings, control, head), end - head };

	*(u32 *)padding.body = TRACER_PADDING;
	tracer_commit(&padding);
	/* The exchange pairs with the barrier in channel_read(). */
	if (rings->wakes && cpu_active(smp_processor_id()) && !xchg(&rings->wakeup_pending, true))
		irq_work_queue(&rings->wakeup_work);
}

static void *write_header(u32 *header, u32 id, u64 now, bool is_compact)
{
	if (is_compact) {
		*header = id | now << TRACER_ID_BITS;
		return header + 1;
	}
	*header = TRACER_EXTENDED | id << TRACER_ID_BITS;
	memcpy(header + 1, &now, sizeof(now));
	return (void *)header + TRACER_EXTENDED_SIZE;
}

bool tracer_reserve(struct tracer_rings *rings, struct tracer_kernel_control *control, u32 id,
		    size_t size, struct tracer_slot *slot)
{
	int attempt;

	for (attempt = 0; attempt < MAX_ATTEMPTS && size <= rings->size_limit; attempt++) {
		u64 head = local_read(as_local(&control->ring.head));
		u64 now = tracer_clock();
		bool is_compact =
			id < TRACER_EXTENDED &&
			!((now - READ_ONCE(control->ring.time_floor)) >> TRACER_TIME_BITS);
		u64 total = size + (is_compact ? TRACER_COMPACT_SIZE : TRACER_EXTENDED_SIZE);
		bool opens = ((head - 1) & rings->subbuffer_mask) + total + TRACER_COMPACT_SIZE >
			     rings->subbuffer_mask;
		u64 start = head;
		void *at;

		if (opens) {
			start = (head + rings->subbuffer_mask) & ~rings->subbuffer_mask;
			total = sizeof(struct tracer_subbuffer_header) + TRACER_EXTENDED_SIZE +
				size;
			if (!may_enter(rings, control, start))
				break;
		}
		if (local_cmpxchg(as_local(&control->ring.head), head, start + total) != head)
			continue;

		WRITE_ONCE(control->ring.time_floor, now);
		at = tracer_ring_data(rings, control, start);
		if (opens) {
			*(struct tracer_subbuffer_header *)at =
				(struct tracer_subbuffer_header){ start,
								  READ_ONCE(control->ring.lost) };
			at += sizeof(struct tracer_subbuffer_header);
		}
		slot->body = write_header(at, id, now, is_compact && !opens);
		slot->commit = tracer_commit_count(rings, control, start);
		slot->size = total;
		if (start != head)
			close_subbuffer(rings, control, head, start);
		return true;
	}
	tracer_count_loss(control, size > rings->size_limit);
	return false;
}
