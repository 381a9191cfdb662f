/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#ifndef TRACER_RING_MEMORY_H
#define TRACER_RING_MEMORY_H

#include <linux/mm_types.h>

/*
 * The pages of one channel's rings. A CPU gets its ring before it first runs, and keeps it. The
 * daemons look at the first page of every ring, so each possible CPU has that one from the start.
 */
struct tracer_ring_memory {
	void *__percpu *controls; /* a whole ring, or NULL */
	void *__percpu *other_pages;
	void *first_pages;
	size_t stride;
	struct hlist_node hotplug;
	bool follows_hotplug;
};

int tracer_ring_memory_start(void);
void tracer_ring_memory_stop(void);

int tracer_ring_memory_init(struct tracer_ring_memory *memory, size_t stride);
/* Also for one that is still zeroed, or whose initialisation failed. */
void tracer_ring_memory_destroy(struct tracer_ring_memory *memory);
int tracer_ring_memory_map(struct tracer_ring_memory *memory, struct vm_area_struct *area);

#endif
