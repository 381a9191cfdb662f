// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Kprobes and uprobes. Unlike perf's, these belong to no CPU, so hotplug does not touch them. */
#include <linux/kprobes.h>
#include <linux/namei.h>
#include <linux/perf_event.h>
#include <linux/slab.h>
#include <linux/uprobes.h>
#include <linux/version.h>

#include "core/recipe.h"
#include "hooks.h"

#define ON_RETURN 1
#define SEMAPHORE_SHIFT 32

static void __maybe_unused record(struct tracer_attachment *event, struct pt_regs *registers)
{
	tracer_run_recipe(event, registers, sizeof(*registers));
}

#ifdef CONFIG_KPROBE_EVENTS
struct kernel_probe {
	struct kretprobe returning; /* of which a plain probe uses only `kp` */
	struct tracer_attachment *event;
	char symbol[KSYM_NAME_LEN];
};

static int on_kprobe(struct kprobe *probe, struct pt_regs *registers)
{
	record(container_of(probe, struct kernel_probe, returning.kp)->event, registers);
	return 0;
}

static int on_kretprobe(struct kretprobe_instance *call, struct pt_regs *registers)
{
	struct kretprobe *probe = get_kretprobe(call);

	if (probe)
		record(container_of(probe, struct kernel_probe, returning)->event, registers);
	return 0;
}

static void unhook_kprobe(struct tracer_attachment *event)
{
	struct kernel_probe *probe = event->state;

	if (probe->returning.handler)
		unregister_kretprobe(&probe->returning);
	else
		unregister_kprobe(&probe->returning.kp);
}

/* Perf also refuses places that are unsafe or ambiguous, by checks that it does not export. */
static int validate_with_perf(struct perf_event_attr attributes)
{
	struct perf_event *counter;

	if (attributes.type < PERF_TYPE_MAX)
		return -EINVAL;
	attributes.disabled = true;
	counter = perf_event_create_kernel_counter(&attributes, cpumask_first(cpu_online_mask),
						   NULL, NULL, NULL);
	return IS_ERR(counter) ? PTR_ERR(counter) : perf_event_release_kernel(counter);
}

int tracer_kprobe_hook(struct tracer_attachment *event, const struct perf_event_attr *attributes)
{
	struct kernel_probe *probe = kzalloc(sizeof(*probe), GFP_KERNEL_ACCOUNT);
	struct kprobe *place;
	int error;

	event->state = probe;
	if (!probe)
		return -ENOMEM;
	probe->event = event;
	place = &probe->returning.kp;
	if (attributes->kprobe_func) {
		if (strncpy_from_user(probe->symbol, u64_to_user_ptr(attributes->kprobe_func),
				      sizeof(probe->symbol) - 1) < 0)
			return -EFAULT;
		place->symbol_name = probe->symbol;
		place->offset = attributes->probe_offset;
	} else {
		place->addr = (kprobe_opcode_t *)attributes->kprobe_addr;
	}
	error = validate_with_perf(*attributes);
	if (error)
		return error;
	if (attributes->config & ON_RETURN) {
		probe->returning.handler = on_kretprobe;
		error = register_kretprobe(&probe->returning);
	} else {
		place->pre_handler = on_kprobe;
		error = register_kprobe(place);
	}
	if (!error)
		event->unhook = unhook_kprobe;
	return error;
}
#else
int tracer_kprobe_hook(struct tracer_attachment *event, const struct perf_event_attr *attributes)
{
	return -EOPNOTSUPP;
}
#endif

#ifdef CONFIG_UPROBES
struct user_probe {
	struct uprobe_consumer consumer;
	struct tracer_attachment *event;
	struct path file;
	struct inode *inode; /* beneath any overlay */
	loff_t offset;
	struct uprobe *registered;
};

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 13, 0)
#define AND_COOKIE , u64 *cookie
#else
#define AND_COOKIE
#endif
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0)
#define AND_CONTEXT
#else
#define AND_CONTEXT enum uprobe_filter_ctx context,
#endif

/* The kernel puts breakpoints only into the address spaces that this accepts. */
static bool wants_breakpoint(struct uprobe_consumer *consumer, AND_CONTEXT struct mm_struct *memory)
{
	struct user_probe *probe = container_of(consumer, struct user_probe, consumer);

	return tracer_scope_covers(probe->event->channel->scope, memory);
}

/* A child inherits its parent's breakpoints, also if it is not tracked. */
static int on_uprobe(struct uprobe_consumer *consumer, struct pt_regs *registers AND_COOKIE)
{
	struct tracer_attachment *event =
		container_of(consumer, struct user_probe, consumer)->event;

	if (!tracer_scope_covers(event->channel->scope, current->mm))
		return UPROBE_HANDLER_REMOVE;
	if (!consumer->ret_handler)
		record(event, registers);
	return 0;
}

static int on_uretprobe(struct uprobe_consumer *consumer, unsigned long function,
			struct pt_regs *registers AND_COOKIE)
{
	record(container_of(consumer, struct user_probe, consumer)->event, registers);
	return 0;
}

static int register_uprobe(struct user_probe *probe, loff_t semaphore)
{
	if (!d_is_reg(probe->file.dentry) || probe->offset < 0)
		return -EINVAL;
	probe->inode = d_real_inode(probe->file.dentry);
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0)
	probe->registered =
		uprobe_register(probe->inode, probe->offset, semaphore, &probe->consumer);
	return PTR_ERR_OR_ZERO(probe->registered);
#else
	return uprobe_register_refctr(probe->inode, probe->offset, semaphore, &probe->consumer);
#endif
}

static void unhook_uprobe(struct tracer_attachment *event)
{
	struct user_probe *probe = event->state;

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0)
	uprobe_unregister_nosync(probe->registered, &probe->consumer);
	uprobe_unregister_sync();
#else
	uprobe_unregister(probe->inode, probe->offset, &probe->consumer);
#endif
	path_put(&probe->file);
}

int tracer_uprobe_hook(struct tracer_attachment *event, const struct perf_event_attr *attributes)
{
	struct user_probe *probe = kzalloc(sizeof(*probe), GFP_KERNEL_ACCOUNT);
	int error;

	event->state = probe;
	if (!probe)
		return -ENOMEM;
	probe->event = event;
	probe->offset = attributes->probe_offset;
	probe->consumer.filter = wants_breakpoint;
	probe->consumer.handler = on_uprobe;
	if (attributes->config & ON_RETURN)
		probe->consumer.ret_handler = on_uretprobe;
	error = user_path_at(AT_FDCWD, u64_to_user_ptr(attributes->uprobe_path), LOOKUP_FOLLOW,
			     &probe->file);
	if (error)
		return error;
	error = register_uprobe(probe, attributes->config >> SEMAPHORE_SHIFT);
	if (error)
		path_put(&probe->file);
	else
		event->unhook = unhook_uprobe;
	return error;
}
#else
int tracer_uprobe_hook(struct tracer_attachment *event, const struct perf_event_attr *attributes)
{
	return -EOPNOTSUPP;
}
#endif
