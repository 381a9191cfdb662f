/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#ifndef TRACER_CLOCK_H
#define TRACER_CLOCK_H

#include <linux/jump_label.h>
#include <linux/percpu.h>
#include <linux/timekeeping.h>

DECLARE_PER_CPU(u64, tracer_last_time);
DECLARE_STATIC_KEY_FALSE(tracer_has_narrow_counter);

u64 tracer_read_counter_clock(void);
int tracer_clock_start(void);
void tracer_clock_stop(void);

/*
 * CLOCK_MONOTONIC, from any context with preemption off. The kernel's NMI-safe clock may step back
 * while it is being adjusted; this one never does on a CPU. If the swap fails, an interrupt has
 * stored a time meanwhile. That time is returned, since ours might be later than the next reading.
 */
static __always_inline u64 tracer_clock(void)
{
	u64 now = static_branch_unlikely(&tracer_has_narrow_counter) ? tracer_read_counter_clock()
								     : ktime_get_mono_fast_ns();
	u64 last = this_cpu_read(tracer_last_time);
	u64 found;

	if (unlikely(now < last))
		return last;
	found = this_cpu_cmpxchg(tracer_last_time, last, now);
	return likely(found == last) ? now : found;
}

#endif
