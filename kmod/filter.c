// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Filters are eBPF programs, which the kernel's verifier has already found harmless. */
#include "filter.h"
#include "event.h"

struct bpf_prog *tracer_filter_get(int descriptor)
{
	struct bpf_prog *filter =
		bpf_prog_get_type_dev(descriptor, BPF_PROG_TYPE_RAW_TRACEPOINT_WRITABLE, false);

	if (IS_ERR(filter))
		return filter;
	if (filter->aux->max_ctx_offset <= sizeof(void *) &&
	    filter->aux->max_tp_access <= sizeof(struct tracer_filter_context))
		return filter;
	bpf_prog_put(filter);
	return ERR_PTR(-EINVAL);
}

void tracer_filter_replace(struct bpf_prog __rcu **place, struct bpf_prog *filter)
{
	struct bpf_prog *old = rcu_replace_pointer(*place, filter, true);

	if (old)
		bpf_prog_put(old);
}

int tracer_event_set_filter(struct tracer_hooked *event, int descriptor)
{
	struct bpf_prog *filter = descriptor == -1 ? NULL : tracer_filter_get(descriptor);

	if (IS_ERR(filter))
		return PTR_ERR(filter);
	tracer_filter_replace(&event->filter, filter);
	return 0;
}

bool tracer_event_run_filter(const struct bpf_prog *filter, u64 first, u64 second, u64 third,
			     u64 fourth, const u64 *more)
{
	struct tracer_filter_context context = { { first, second, third, fourth } };
	struct tracer_filter_context *argument = &context;

	if (more)
		memcpy(&context.words[4], more, 2 * sizeof(u64));
	return tracer_filter_run(filter, &argument) != TRACER_REJECT;
}
