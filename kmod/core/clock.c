// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The extension of a narrow counter to 64 bits, for hardware that has no wider one.
 *
 * A timer keeps a count of the counter's half periods. The count's lowest bit equals the counter's
 * top bit when it is written, so a reader that finds them different knows that exactly one more
 * half has begun. The count is one 32-bit word, so reading takes no lock and no retry, and is safe
 * in an NMI that interrupts the update. The timer may be almost half a period late.
 */
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/version.h>

#include "clock.h"

DEFINE_PER_CPU(u64, tracer_last_time);
DEFINE_STATIC_KEY_FALSE(tracer_has_narrow_counter);

static unsigned int counter_bits __read_mostly;
module_param(counter_bits, uint, 0444);
MODULE_PARM_DESC(counter_bits, "Extend a counter of 28 to 32 bits; 0 reads the 64-bit clock");

static u32 half_periods;
static struct hrtimer timer;

/* In nanoseconds. A port to other hardware replaces this one function. */
static u32 read_counter(void)
{
	return ktime_get_mono_fast_ns() & GENMASK_ULL(counter_bits - 1, 0);
}

u64 tracer_read_counter_clock(void)
{
	/* Pairs with the release in advance(): the counter is read after the count. */
	u32 halves = smp_load_acquire(&half_periods);
	u32 counter = read_counter();

	halves += (halves ^ counter >> (counter_bits - 1)) & 1;
	return (u64)(halves >> 1) << counter_bits | counter;
}

static ktime_t timer_period(void)
{
	return BIT_ULL(counter_bits) / 16;
}

static enum hrtimer_restart advance(struct hrtimer *unused)
{
	smp_store_release(&half_periods, tracer_read_counter_clock() >> (counter_bits - 1));
	hrtimer_forward_now(&timer, timer_period());
	return HRTIMER_RESTART;
}

int tracer_clock_start(void)
{
	if (!counter_bits)
		return 0;
	if (counter_bits < 28 || counter_bits > 32) {
		pr_err("tracer: counter_bits must be 0, or 28 to 32\n");
		return -EINVAL;
	}
	half_periods = ktime_get_ns() >> (counter_bits - 1);
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 13, 0)
	hrtimer_setup(&timer, advance, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
#else
	hrtimer_init(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	timer.function = advance;
#endif
	hrtimer_start(&timer, timer_period(), HRTIMER_MODE_REL_HARD);
	static_branch_enable(&tracer_has_narrow_counter);
	return 0;
}

void tracer_clock_stop(void)
{
	if (counter_bits)
		hrtimer_cancel(&timer);
}
