// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Tracepoints by their records, probes and timers, through a perf event on each CPU. */
#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/perf_event.h>
#include <linux/slab.h>

#include "event.h"

#define SHORTEST_PERIOD_NS 10000

struct tracer_perf {
	struct perf_event_attr attributes;
	/* A probe's attributes point into the caller's memory, so it cannot be made again later. */
	bool follows_hotplug;
	struct perf_event *counters[];
};

static struct cpumask returned_cpus;
static DEFINE_MUTEX(hooked_lock);
static LIST_HEAD(hooked);
static int hotplug_state;

static void on_sample(struct perf_event *counter, struct perf_sample_data *sample,
		      struct pt_regs *registers)
{
	struct tracer_hooked *event = counter->overflow_handler_context;

	if (counter->attr.sample_type & PERF_SAMPLE_RAW)
		tracer_run_recipe(event, sample->raw->frag.data, sample->raw->frag.size);
	else
		tracer_run_recipe(event, registers, sizeof(*registers));
}

static int open_counter(struct tracer_hooked *event, unsigned int cpu)
{
	struct perf_event_attr attributes = event->perf->attributes;
	struct perf_event *counter =
		perf_event_create_kernel_counter(&attributes, cpu, NULL, on_sample, event);

	if (IS_ERR(counter))
		return PTR_ERR(counter);
	event->perf->counters[cpu] = counter;
	return 0;
}

static void close_counter(struct tracer_perf *perf, unsigned int cpu)
{
	if (perf->counters[cpu])
		perf_event_release_kernel(perf->counters[cpu]);
	perf->counters[cpu] = NULL;
}

static void unhook(struct tracer_hooked *event)
{
	unsigned int cpu;

	mutex_lock(&hooked_lock);
	list_del(&event->listed);
	mutex_unlock(&hooked_lock);
	for_each_possible_cpu(cpu)
		close_counter(event->perf, cpu);
	kfree(event->perf);
}

/* Only these members are taken, so the caller can ask perf for nothing else. */
static int take_attributes(struct tracer_perf *perf, const struct perf_event_attr __user *from)
{
	struct perf_event_attr given = {};
	bool is_timer;

	if (copy_from_user(&given, from, PERF_ATTR_SIZE_VER1))
		return -EFAULT;
	is_timer = given.type == PERF_TYPE_SOFTWARE;
	if (is_timer ? given.config != PERF_COUNT_SW_CPU_CLOCK ||
			       given.sample_period < SHORTEST_PERIOD_NS ||
			       given.sample_period > S64_MAX
		     : given.type != PERF_TYPE_TRACEPOINT && given.type < PERF_TYPE_MAX)
		return -EINVAL;
	perf->attributes = (struct perf_event_attr){
		.size = sizeof(given),
		.type = given.type,
		.config = given.config,
		.config1 = given.config1,
		.config2 = given.config2,
		.sample_period = is_timer ? given.sample_period : 1,
		.sample_type = given.type == PERF_TYPE_TRACEPOINT ? PERF_SAMPLE_RAW : 0,
	};
	perf->follows_hotplug = given.type < PERF_TYPE_MAX;
	return 0;
}

int tracer_perf_hook(struct tracer_hooked *event, const struct perf_event_attr __user *attributes)
{
	unsigned int cpu;
	int error;

	event->perf = kzalloc(struct_size(event->perf, counters, nr_cpu_ids), GFP_KERNEL_ACCOUNT);
	if (!event->perf)
		return -ENOMEM;
	error = take_attributes(event->perf, attributes);
	event->has_registers = !event->perf->attributes.sample_type;
	event->unhook = unhook;
	mutex_lock(&hooked_lock);
	list_add(&event->listed, &hooked);
	for_each_online_cpu(cpu) {
		if (!error)
			error = open_counter(event, cpu);
		if (error == -ENODEV && !cpu_online(cpu))
			error = 0;
	}
	if (error)
		event->perf->follows_hotplug = false;
	mutex_unlock(&hooked_lock);
	return error;
}

/* A counter dies with its CPU. Making one takes the hotplug lock, so this is not in the callback.
 */
static void reopen_counters(struct work_struct *unused)
{
	struct tracer_hooked *event;
	unsigned int cpu;

	mutex_lock(&hooked_lock);
	for_each_possible_cpu(cpu) {
		if (!cpumask_test_and_clear_cpu(cpu, &returned_cpus))
			continue;
		list_for_each_entry(event, &hooked, listed) {
			if (!event->perf->follows_hotplug)
				continue;
			close_counter(event->perf, cpu);
			open_counter(event, cpu);
		}
	}
	mutex_unlock(&hooked_lock);
}

static DECLARE_WORK(reopening, reopen_counters);

static int on_cpu_online(unsigned int cpu)
{
	cpumask_set_cpu(cpu, &returned_cpus);
	queue_work(system_unbound_wq, &reopening);
	return 0;
}

int tracer_perf_start(void)
{
	hotplug_state = cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN, "tracer:online",
						  on_cpu_online, NULL);
	return min(hotplug_state, 0);
}

void tracer_perf_stop(void)
{
	cpuhp_remove_state_nocalls(hotplug_state);
	cancel_work_sync(&reopening);
}
