// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Timers, and tracepoints that are read from their perf records, through a perf event on each CPU.
 */
#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/perf_event.h>
#include <linux/slab.h>

#include "core/recipe.h"
#include "hooks.h"

#define MIN_PERIOD_NS 10000

struct tracer_perf {
	struct perf_event_attr attributes;
	struct perf_event *counters[];
};

static struct cpumask onlined_cpus;
static DEFINE_MUTEX(hooked_lock);
static LIST_HEAD(hooked);
static int hotplug_state;

static void on_sample(struct perf_event *counter, struct perf_sample_data *sample,
		      struct pt_regs *registers)
{
	struct tracer_attachment *event = counter->overflow_handler_context;

	if (counter->attr.sample_type & PERF_SAMPLE_RAW)
		tracer_run_recipe(event, sample->raw->frag.data, sample->raw->frag.size);
	else
		tracer_run_recipe(event, registers, sizeof(*registers));
}

static int open_counter(struct tracer_attachment *event, unsigned int cpu)
{
	struct tracer_perf *perf = event->state;
	struct perf_event_attr attributes = perf->attributes;
	struct perf_event *counter =
		perf_event_create_kernel_counter(&attributes, cpu, NULL, on_sample, event);

	if (IS_ERR(counter))
		return PTR_ERR(counter);
	perf->counters[cpu] = counter;
	return 0;
}

static void close_counter(struct tracer_perf *perf, unsigned int cpu)
{
	if (perf->counters[cpu])
		perf_event_release_kernel(perf->counters[cpu]);
	perf->counters[cpu] = NULL;
}

static void unhook(struct tracer_attachment *event)
{
	unsigned int cpu;

	mutex_lock(&hooked_lock);
	list_del(&event->listed);
	mutex_unlock(&hooked_lock);
	for_each_possible_cpu(cpu)
		close_counter(event->state, cpu);
}

static bool is_valid(const struct perf_event_attr *attributes)
{
	return attributes->type == PERF_TYPE_TRACEPOINT ||
	       (attributes->type == PERF_TYPE_SOFTWARE &&
		attributes->config == PERF_COUNT_SW_CPU_CLOCK &&
		attributes->sample_period >= MIN_PERIOD_NS && attributes->sample_period <= S64_MAX);
}

int tracer_perf_hook(struct tracer_attachment *event, const struct perf_event_attr *attributes)
{
	struct tracer_perf *perf;
	unsigned int cpu;
	int error = 0;

	if (!is_valid(attributes))
		return -EINVAL;
	perf = kzalloc(struct_size(perf, counters, nr_cpu_ids), GFP_KERNEL_ACCOUNT);
	if (!perf)
		return -ENOMEM;
	perf->attributes = *attributes;
	if (attributes->type == PERF_TYPE_TRACEPOINT) {
		perf->attributes.sample_period = 1;
		/* Without the period, an event that has a weight comes once for each unit of it. */
		perf->attributes.sample_type = PERF_SAMPLE_RAW | PERF_SAMPLE_PERIOD;
	}
	event->state = perf;
	event->unhook = unhook;
	mutex_lock(&hooked_lock);
	list_add(&event->listed, &hooked);
	for_each_online_cpu(cpu) {
		if (!error)
			error = open_counter(event, cpu);
		if (error == -ENODEV && !cpu_online(cpu))
			error = 0;
	}
	mutex_unlock(&hooked_lock);
	return error;
}

/* A counter dies with its CPU. Opening one takes the hotplug lock, so the callback cannot do it. */
static void reopen_counters(struct work_struct *unused)
{
	struct tracer_attachment *event;
	unsigned int cpu;

	mutex_lock(&hooked_lock);
	for_each_possible_cpu(cpu) {
		if (!cpumask_test_and_clear_cpu(cpu, &onlined_cpus))
			continue;
		list_for_each_entry(event, &hooked, listed) {
			close_counter(event->state, cpu);
			open_counter(event, cpu);
		}
	}
	mutex_unlock(&hooked_lock);
}

static DECLARE_WORK(reopening, reopen_counters);

static int on_cpu_online(unsigned int cpu)
{
	cpumask_set_cpu(cpu, &onlined_cpus);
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
