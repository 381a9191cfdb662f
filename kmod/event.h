/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#ifndef TRACER_EVENT_H
#define TRACER_EVENT_H

#include "channel.h"

struct bpf_prog;
struct perf_event;
struct perf_event_attr;

/* One event of one channel, on its hook. */
struct tracer_hooked {
	struct tracer_channel *channel;
	bool enabled;
	bool has_registers; /* its context is a struct pt_regs */
	bool has_arguments; /* its context is a tracepoint's six */
	u32 id;
	struct bpf_prog __rcu *filter;
	u32 step_count;
	struct tracer_step *steps;

	void (*unhook)(struct tracer_hooked *event);
	bool unhooks_slowly; /* it waits for grace periods */
	char name[TRACER_NAME_SIZE];
	void *probe;
	struct tracer_kernel_event *declared;
	void *state; /* the hook's own, freed with the event */
	struct list_head listed; /* with its declared event, or with the others that use perf */
	struct work_struct release;
};

/* Returns an ERR_PTR on failure. */
struct tracer_hooked *tracer_event_attach(struct tracer_channel *channel,
					  struct tracer_attach *request);

/* It stops recording at once, and is freed later. */
void tracer_event_detach(struct tracer_hooked *event);

static __always_inline struct tracer_kernel_control *tracer_event_enter(struct tracer_hooked *event)
{
	return READ_ONCE(event->enabled) ? tracer_enter(event->channel) : NULL;
}

/* filter.c */
int tracer_event_set_filter(struct tracer_hooked *event, int descriptor);
bool tracer_event_run_filter(const struct bpf_prog *filter, u64 first, u64 second, u64 third,
			     u64 fourth, const u64 *more);

/* Within a probe. These are the filter's words; `more` is two further ones, or NULL. */
static __always_inline bool tracer_event_accepts(struct tracer_hooked *event, u64 first, u64 second,
						 u64 third, u64 fourth, const u64 *more)
{
	const struct bpf_prog *filter = rcu_dereference_raw(event->filter);

	return likely(!filter) ||
	       tracer_event_run_filter(filter, first, second, third, fourth, more);
}

/* recipe.c */
bool tracer_recipe_is_valid(const struct tracer_step *steps, u32 count);
void tracer_run_recipe(struct tracer_hooked *event, const void *context, size_t context_size);

/* direct.c: a probe written for this tracepoint, or NULL. */
void *tracer_find_direct_probe(const char *name, u32 fixed_size);

/* perf.c */
int tracer_perf_start(void);
void tracer_perf_stop(void);
int tracer_perf_hook(struct tracer_hooked *event, const struct perf_event_attr *attributes);

/* probes.c */
int tracer_kprobe_hook(struct tracer_hooked *event, const struct perf_event_attr *attributes);
int tracer_uprobe_hook(struct tracer_hooked *event, const struct perf_event_attr *attributes);

/* declared.c */
int tracer_declared_hook(struct tracer_hooked *event);
int tracer_describe_declared(struct tracer_declared *description);

#endif
