/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#ifndef TRACER_CHANNEL_H
#define TRACER_CHANNEL_H

#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "ring.h"
#include "scope.h"

/* Thread, softirq, interrupt and NMI, and one event that a probe causes, such as a page fault. */
#define TRACER_MAX_NESTING 5

struct tracer_syscall_probes;

struct tracer_channel {
	struct tracer_rings rings;
	struct tracer_scope *scope;
	u32 context_size; /* without the stacks */
	bool has_stacks;
	u8 context_count;
	u8 contexts[TRACER_TASK_VALUES];
	atomic_t too_deep;

	struct mutex lock; /* guards the rest */
	struct xarray events;
	struct tracer_syscall_probes *syscalls;
	struct work_struct release;
};

/* Runs one piece of work at a time, in order. Unloading waits for it. */
extern struct workqueue_struct *tracer_cleanup;

DECLARE_PER_CPU(unsigned int, tracer_nesting);
int tracer_nesting_init(void);

int tracer_set_contexts(struct tracer_channel *channel, const struct tracer_new_channel *request);

static __always_inline void tracer_leave(void)
{
	barrier();
	__this_cpu_dec(tracer_nesting);
	preempt_enable_notrace();
}

/* Begins a probe. Returns this CPU's ring, to be followed by tracer_leave(), or NULL. */
static __always_inline struct tracer_kernel_control *tracer_enter(struct tracer_channel *channel)
{
	struct tracer_kernel_control *control;

	preempt_disable_notrace();
	__this_cpu_inc(tracer_nesting);
	barrier();
	control = __this_cpu_read(*channel->rings.memory.controls);
	if (likely(READ_ONCE(control->active))) {
		if (likely(__this_cpu_read(tracer_nesting) <= TRACER_MAX_NESTING))
			return control;
		tracer_count_loss(control, false);
		atomic_inc(&channel->too_deep);
	}
	tracer_leave();
	return NULL;
}

#endif
