// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include <linux/module.h>

#include "channel.h"

struct workqueue_struct *tracer_cleanup;

DEFINE_PER_CPU(unsigned int, tracer_nesting);

static unsigned int max_nesting = TRACER_MAX_NESTING;
module_param(max_nesting, uint, 0444);
MODULE_PARM_DESC(max_nesting, "How deep probes may nest, from 1 to 5");

/* A lower limit starts the count higher, so that probes still compare it with a constant. */
int tracer_nesting_init(void)
{
	int cpu;

	if (max_nesting < 1 || max_nesting > TRACER_MAX_NESTING) {
		pr_err("tracer: max_nesting must be 1 to %d\n", TRACER_MAX_NESTING);
		return -EINVAL;
	}
	for_each_possible_cpu(cpu)
		per_cpu(tracer_nesting, cpu) = TRACER_MAX_NESTING - max_nesting;
	return 0;
}

int tracer_set_contexts(struct tracer_channel *channel, const struct tracer_new_channel *request)
{
	unsigned long seen = 0;
	int index;

	if (request->context_count > TRACER_TASK_VALUES)
		return -EINVAL;
	for (index = 0; index < request->context_count; index++) {
		u8 which = request->contexts[index];

		if (which >= TRACER_TASK_VALUES || __test_and_set_bit(which, &seen))
			return -EINVAL;
		channel->contexts[channel->context_count++] = which;
		if (which == TRACER_TASK_KERNEL_STACK || which == TRACER_TASK_USER_STACK)
			channel->has_stacks = true;
		else if (which == TRACER_TASK_PROCNAME)
			channel->context_size += TASK_COMM_LEN;
		else
			channel->context_size +=
				which == TRACER_TASK_CGROUP_ID ? sizeof(u64) : sizeof(u32);
	}
	return 0;
}
