/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#ifndef TRACER_FILTER_H
#define TRACER_FILTER_H

#include <linux/filter.h>
#include <linux/version.h>

#include <tracer/abi/module.h>

/* Returns an ERR_PTR unless the descriptor is a filter's. */
struct bpf_prog *tracer_filter_get(int descriptor);

/* Takes over `filter`, which may be NULL. The old one is freed after a grace period. */
void tracer_filter_replace(struct bpf_prog __rcu **place, struct bpf_prog *filter);

/*
 * Preemption must have been off since before the filter's pointer was loaded. That makes an RCU
 * read section, and keeps the filter on the CPU whose buffers it uses.
 */
static __always_inline u32 tracer_filter_run(const struct bpf_prog *filter,
					     struct tracer_filter_context *const *argument)
{
	/* From Linux 6.10 a filter can call a helper that reads the run context. */
	const bool needs_run_context = LINUX_VERSION_CODE >= KERNEL_VERSION(6, 10, 0);
	struct bpf_trace_run_ctx run = {};
	struct bpf_run_ctx *outer = needs_run_context ? bpf_set_run_ctx(&run.run_ctx) : NULL;
	u32 verdict;

	rcu_lock_acquire(&rcu_lock_map); /* only tells lockdep */
	verdict = bpf_prog_run(filter, argument);
	rcu_lock_release(&rcu_lock_map);
	if (needs_run_context)
		bpf_reset_run_ctx(outer);
	return verdict;
}

#endif
