/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#ifndef TRACER_EVENT_H
#define TRACER_EVENT_H

#include "channel.h"

struct bpf_prog;

/* One event of one channel, on its hook. */
struct tracer_attachment {
	struct tracer_channel *channel;
	bool enabled;
	bool has_registers; /* its context is a struct pt_regs */
	bool has_arguments; /* its context is a tracepoint's six arguments */
	u32 id;
	struct bpf_prog __rcu *filter;
	u32 step_count;
	struct tracer_step *steps;

	void (*unhook)(struct tracer_attachment *event);
	bool unhooks_slowly; /* it waits for grace periods */
	char name[TRACER_NAME_SIZE];
	void *probe;
	struct tracer_kernel_event *declared;
	void *state; /* the hook's own, freed with the event */
	struct list_head listed; /* with its declared event, or with the others that use perf */
	struct work_struct release;
};

/* The event is disabled and has no hook yet. Returns NULL without memory. */
struct tracer_attachment *tracer_event_create(struct tracer_channel *channel,
					      const struct tracer_attach *request);

/* It stops recording at once, and is freed later. */
void tracer_event_detach(struct tracer_attachment *event);

static __always_inline struct tracer_kernel_control *
tracer_event_enter(struct tracer_attachment *event)
{
	return READ_ONCE(event->enabled) ? tracer_enter(event->channel) : NULL;
}

int tracer_event_set_filter(struct tracer_attachment *event, int descriptor);
bool tracer_event_run_filter(const struct bpf_prog *filter, u64 first, u64 second, u64 third,
			     u64 fourth, const u64 *more);

/* Within a probe. These are the filter's words; `more` is two further ones, or NULL. */
static __always_inline bool tracer_event_accepts(struct tracer_attachment *event, u64 first,
						 u64 second, u64 third, u64 fourth, const u64 *more)
{
	const struct bpf_prog *filter = rcu_dereference_raw(event->filter);

	return likely(!filter) ||
	       tracer_event_run_filter(filter, first, second, third, fourth, more);
}

#endif
