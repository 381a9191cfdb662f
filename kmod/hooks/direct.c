// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Probes for the hottest tracepoints. Each writes the same fields as the daemon's recipe for it,
 * which is used instead on a kernel where the tracepoint has another signature.
 */
#include <linux/interrupt.h>
#include <trace/events/irq.h>
#include <trace/events/sched.h>

#include "core/record.h"
#include "core/tracepoints.h"
#include "hooks.h"

struct task_fields {
	char comm[TASK_COMM_LEN];
	s32 tid;
	s32 prio;
};

#define SWITCH_SIZE (2 * sizeof(struct task_fields) + sizeof(s64))
#define WAKEUP_SIZE (sizeof(struct task_fields) + sizeof(s32))

static __always_inline void *put_task(void *at, const struct task_struct *task)
{
	__builtin_memcpy(at, task->comm, TASK_COMM_LEN);
	at = tracer_put(at + TASK_COMM_LEN, s32, task->pid);
	return tracer_put(at, s32, task->prio - MAX_RT_PRIO);
}

struct pending_record {
	u64 arguments[4]; /* the tracepoint's, for a filter */
	struct tracer_kernel_control *control;
	struct tracer_slot slot;
	void *scratch; /* NULL unless the record is staged */
};

/* Returns where the fields go, to be followed by finish(), or NULL. */
static __always_inline void *begin(struct tracer_attachment *event, const struct task_struct *other,
				   size_t size, struct pending_record *pending)
{
	struct tracer_channel *channel = event->channel;
	const u64 *arguments = pending->arguments;

	pending->control = tracer_event_enter(event);
	if (!pending->control)
		return NULL;
	if (!(tracer_scope_admits(channel->scope, current) ||
	      (other && tracer_scope_admits(channel->scope, other))) ||
	    !tracer_event_accepts(event, arguments[0], arguments[1], arguments[2], arguments[3],
				  NULL)) {
		tracer_leave();
		return NULL;
	}
	if (tracer_try_begin(channel, pending->control, event->id, size, &pending->slot))
		return pending->slot.body;
	pending->scratch = tracer_scratch();
	return tracer_put_contexts(channel, pending->scratch);
}

static __always_inline void finish(struct tracer_attachment *event, struct pending_record *pending,
				   void *end)
{
	if (pending->scratch)
		tracer_write_staged(event->channel, pending->control, event->id, pending->scratch,
				    end);
	else
		tracer_commit(&pending->slot);
	tracer_leave();
}

static s64 switched_out_state(bool preempted, unsigned int state, const struct task_struct *task)
{
	if (preempted)
		return TASK_REPORT_MAX;
	if (task->exit_state)
		return task->exit_state & EXIT_ZOMBIE ? EXIT_ZOMBIE : EXIT_DEAD;
	if ((state & TASK_IDLE) == TASK_IDLE)
		return TASK_REPORT_IDLE;
	return state & (TASK_RTLOCK_WAIT | TASK_FROZEN) ? TASK_UNINTERRUPTIBLE
							: state & TASK_REPORT;
}

static void on_switch(void *event, bool preempted, struct task_struct *previous,
		      struct task_struct *next, unsigned int state)
{
	struct pending_record pending = { { preempted, (u64)previous, (u64)next, state } };
	void *at = begin(event, next, SWITCH_SIZE, &pending);

	if (!at)
		return;
	at = put_task(at, previous);
	at = tracer_put(at, s64, switched_out_state(preempted, state, previous));
	finish(event, &pending, put_task(at, next));
}

static void on_wakeup(void *event, struct task_struct *task)
{
	struct pending_record pending = { { (u64)task } };
	void *at = begin(event, task, WAKEUP_SIZE, &pending);

	if (!at)
		return;
	at = put_task(at, task);
	finish(event, &pending, tracer_put(at, s32, task_cpu(task)));
}

static void on_softirq(void *event, unsigned int vector)
{
	struct pending_record pending = { { vector } };
	void *at = begin(event, NULL, sizeof(u32), &pending);

	if (at)
		finish(event, &pending, tracer_put(at, u32, vector));
}

static void on_irq_exit(void *event, int irq, struct irqaction *action, int result)
{
	struct pending_record pending = { { irq, (u64)action, result } };
	void *at = begin(event, NULL, 2 * sizeof(s32), &pending);

	if (!at)
		return;
	at = tracer_put(at, s32, irq);
	finish(event, &pending, tracer_put(at, s32, result));
}

#define DIRECT(name, probe, size)                                                                  \
	{                                                                                          \
		__stringify(name), TRACER_FITS(name, probe) ? (void *)probe : NULL, size           \
	}

static const struct {
	const char *name;
	void *probe;
	u32 size;
} probes[] = {
	DIRECT(sched_switch, on_switch, SWITCH_SIZE),
	DIRECT(sched_waking, on_wakeup, WAKEUP_SIZE),
	DIRECT(sched_wakeup, on_wakeup, WAKEUP_SIZE),
	DIRECT(sched_wakeup_new, on_wakeup, WAKEUP_SIZE),
	DIRECT(softirq_entry, on_softirq, sizeof(u32)),
	DIRECT(softirq_exit, on_softirq, sizeof(u32)),
	DIRECT(softirq_raise, on_softirq, sizeof(u32)),
	DIRECT(irq_handler_exit, on_irq_exit, 2 * sizeof(s32)),
};

void *tracer_find_direct_probe(const char *name, u32 fixed_size)
{
	size_t index;

	for (index = 0; index < ARRAY_SIZE(probes); index++) {
		if (!strcmp(probes[index].name, name) && probes[index].size == fixed_size)
			return probes[index].probe;
	}
	return NULL;
}
