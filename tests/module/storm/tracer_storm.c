// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Writing N to the parameter `run` has a thread on each CPU emit N events, under a hard timer and
 * NMIs from its neighbour, which emit too. `emitted` has a line a CPU, with a count a source.
 */
#include <linux/cpu.h>
#include <linux/hrtimer.h>
#include <linux/version.h>
#include <linux/workqueue.h>
#include <asm/apic.h>
#include <asm/nmi.h>

#include <tracer_events.h>

#include "pattern.h"

#define TIMER_PERIOD_NS 250000
#define EVENTS_BETWEEN_NMIS 16

static const struct tracer_field fields[] = {
	{ .name = "source", .type = TRACER_TYPE_U8 },
	{ .name = "depth", .type = TRACER_TYPE_U8 },
	{ .name = "number", .type = TRACER_TYPE_U32 },
	{ .name = "outer", .type = TRACER_TYPE_U32 },
	{ .name = "text", .type = TRACER_TYPE_CHAR, .shape = TRACER_SHAPE_STRING },
	{ .name = "checksum", .type = TRACER_TYPE_U64 },
};

struct arguments {
	u8 source;
	u8 depth; /* calls of tracer_emit_event under way on this CPU, with this one */
	u32 number;
	u32 outer; /* the number of the thread's event that is under way, or next */
	struct tracer_slice text;
	u64 checksum;
} __packed;

static TRACER_KERNEL_EVENT(storm, "storm", fields);

struct writer {
	u32 emitted[STORM_SOURCES];
	bool is_running;
	struct hrtimer timer;
	struct work_struct work;
};

static DEFINE_PER_CPU(struct writer, writers);
static DEFINE_PER_CPU(unsigned int, depth);
static unsigned int events_a_thread;

/* Preemption is off. No source interrupts itself, so its count needs no care. */
static void emit(u8 source)
{
	struct writer *writer = this_cpu_ptr(&writers);
	struct arguments event = {
		.source = source,
		.depth = this_cpu_read(depth) + 1,
		.number = writer->emitted[source],
		.outer = writer->emitted[STORM_THREAD],
	};

	event.text = (struct tracer_slice){ (unsigned long)storm_text(event.number) };
	event.checksum =
		storm_checksum(smp_processor_id(), source, event.depth, event.number, event.outer);
	this_cpu_inc(depth);
	tracer_emit_event(&storm, &event, sizeof(event));
	this_cpu_dec(depth);
	barrier();
	writer->emitted[source]++;
}

static int on_nmi(unsigned int type, struct pt_regs *registers)
{
	if (this_cpu_read(writers.is_running))
		emit(STORM_NMI);
	return NMI_HANDLED;
}

static enum hrtimer_restart on_timer(struct hrtimer *timer)
{
	emit(STORM_TIMER);
	hrtimer_forward_now(timer, TIMER_PERIOD_NS);
	return HRTIMER_RESTART;
}

static void write_events(struct work_struct *work)
{
	struct writer *writer = container_of(work, struct writer, work);
	unsigned int neighbour = cpumask_next(raw_smp_processor_id(), cpu_online_mask);
	unsigned int done;

	if (neighbour >= nr_cpu_ids)
		neighbour = cpumask_first(cpu_online_mask);
	WRITE_ONCE(writer->is_running, true);
	hrtimer_start(&writer->timer, TIMER_PERIOD_NS, HRTIMER_MODE_REL_PINNED_HARD);
	for (done = 0; done < events_a_thread; done++) {
		preempt_disable();
		emit(STORM_THREAD);
		if (done % EVENTS_BETWEEN_NMIS == 0)
			apic->send_IPI_mask(cpumask_of(neighbour), NMI_VECTOR);
		preempt_enable();
		cond_resched();
	}
	hrtimer_cancel(&writer->timer);
	WRITE_ONCE(writer->is_running, false);
}

static int run(const char *text, const struct kernel_param *parameter)
{
	int error = kstrtouint(text, 10, &events_a_thread);
	int cpu;

	if (error)
		return error;
	cpus_read_lock();
	for_each_online_cpu(cpu)
		queue_work_on(cpu, system_long_wq, &per_cpu(writers, cpu).work);
	for_each_online_cpu(cpu)
		flush_work(&per_cpu(writers, cpu).work);
	cpus_read_unlock();
	return 0;
}

static int show_emitted(char *text, const struct kernel_param *parameter)
{
	int length = 0;
	int cpu;

	for_each_possible_cpu(cpu) {
		const u32 *emitted = per_cpu(writers, cpu).emitted;

		length +=
			scnprintf(text + length, PAGE_SIZE - length, "%u %u %u\n",
				  emitted[STORM_THREAD], emitted[STORM_TIMER], emitted[STORM_NMI]);
	}
	return length;
}

static const struct kernel_param_ops run_operations = { .set = run };
static const struct kernel_param_ops emitted_operations = { .get = show_emitted };
module_param_cb(run, &run_operations, NULL, 0200);
module_param_cb(emitted, &emitted_operations, NULL, 0400);

static int __init storm_init(void)
{
	int error, cpu;

	for_each_possible_cpu(cpu) {
		struct writer *writer = &per_cpu(writers, cpu);

		INIT_WORK(&writer->work, write_events);
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 13, 0)
		hrtimer_setup(&writer->timer, on_timer, CLOCK_MONOTONIC,
			      HRTIMER_MODE_REL_PINNED_HARD);
#else
		hrtimer_init(&writer->timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
		writer->timer.function = on_timer;
#endif
	}
	error = tracer_declare_event(&storm);
	if (error)
		return error;
	error = register_nmi_handler(NMI_LOCAL, on_nmi, 0, "tracer_storm");
	if (error)
		tracer_withdraw_event(&storm);
	return error;
}

static void __exit storm_exit(void)
{
	unregister_nmi_handler(NMI_LOCAL, "tracer_storm");
	tracer_withdraw_event(&storm);
}

module_init(storm_init);
module_exit(storm_exit);
MODULE_DESCRIPTION("Emits numbered events from threads, timers and NMIs at once");
MODULE_LICENSE("Dual MIT/GPL");
