// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Filters are eBPF programs, which the kernel's verifier has already found harmless. */
#include "filter.h"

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
