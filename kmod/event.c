// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include <linux/perf_event.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "event.h"
#include "filter.h"
#include "tracepoints.h"

/* A recipe reads only the arguments that its tracepoint has; the rest are whatever was there. */
static void on_any_tracepoint(void *event, u64 first, u64 second, u64 third, u64 fourth, u64 fifth,
			      u64 sixth)
{
	const u64 arguments[] = { first, second, third, fourth, fifth, sixth };

	tracer_run_recipe(event, arguments, sizeof(arguments));
}

static void unhook_tracepoint(struct tracer_hooked *event)
{
	tracer_unhook(event->name, event->probe, event);
}

static int hook_tracepoint(struct tracer_hooked *event, struct tracer_attach *request)
{
	int error;

	event->has_arguments = true;
	event->probe = tracer_find_direct_probe(event->name, request->fixed_size);
	request->is_direct = event->probe != NULL;
	if (!event->probe)
		event->probe = on_any_tracepoint;
	error = tracer_hook(event->name, event->probe, event);
	if (!error)
		event->unhook = unhook_tracepoint;
	return error;
}

static void destroy(struct work_struct *work)
{
	struct tracer_hooked *event = container_of(work, struct tracer_hooked, release);

	if (event->unhook && event->unhooks_slowly)
		event->unhook(event);
	if (event->unhook)
		tracer_wait_for_probes();
	tracer_filter_replace(&event->filter, NULL);
	kfree(event->state);
	kvfree(event->steps);
	kfree(event);
}

void tracer_event_detach(struct tracer_hooked *event)
{
	WRITE_ONCE(event->enabled, false);
	if (event->unhook && !event->unhooks_slowly)
		event->unhook(event);
	queue_work(tracer_cleanup, &event->release);
}

/* Only these members are taken, so the caller can ask perf for nothing else. */
static int hook_by_attributes(struct tracer_hooked *event, const struct tracer_attach *request)
{
	struct perf_event_attr given = {}, taken = { .size = sizeof(taken) };

	if (copy_from_user(&given, u64_to_user_ptr(request->perf_attributes), PERF_ATTR_SIZE_VER1))
		return -EFAULT;
	taken.type = given.type;
	taken.config = given.config;
	taken.config1 = given.config1;
	taken.config2 = given.config2;
	taken.sample_period = given.sample_period;
	event->unhooks_slowly = true;
	event->has_registers =
		request->hook != TRACER_HOOK_PERF || given.type != PERF_TYPE_TRACEPOINT;
	if (request->hook == TRACER_HOOK_KPROBE)
		return tracer_kprobe_hook(event, &taken);
	if (request->hook == TRACER_HOOK_UPROBE)
		return tracer_uprobe_hook(event, &taken);
	return tracer_perf_hook(event, &taken);
}

static int hook(struct tracer_hooked *event, struct tracer_attach *request)
{
	struct tracer_step *steps =
		vmemdup_user(u64_to_user_ptr(request->steps), request->step_count * sizeof(*steps));

	if (IS_ERR(steps))
		return PTR_ERR(steps);
	event->steps = steps;
	event->step_count = request->step_count;
	if (!tracer_recipe_is_valid(steps, request->step_count))
		return -EINVAL;
	request->is_direct = false;
	switch (request->hook) {
	case TRACER_HOOK_ARGUMENTS:
		return hook_tracepoint(event, request);
	case TRACER_HOOK_PERF:
	case TRACER_HOOK_KPROBE:
	case TRACER_HOOK_UPROBE:
		return hook_by_attributes(event, request);
	case TRACER_HOOK_DECLARED:
		return tracer_declared_hook(event);
	default:
		return -EINVAL;
	}
}

struct tracer_hooked *tracer_event_attach(struct tracer_channel *channel,
					  struct tracer_attach *request)
{
	struct tracer_hooked *event;
	int error;

	if (request->id >= TRACER_ID_LIMIT || !request->step_count ||
	    request->step_count > TRACER_MAX_STEPS ||
	    !memchr(request->name, '\0', sizeof(request->name)))
		return ERR_PTR(-EINVAL);
	event = kzalloc(sizeof(*event), GFP_KERNEL_ACCOUNT);
	if (!event)
		return ERR_PTR(-ENOMEM);
	event->channel = channel;
	event->id = request->id;
	memcpy(event->name, request->name, sizeof(event->name));
	INIT_WORK(&event->release, destroy);
	error = hook(event, request);
	if (!error)
		return event;
	tracer_event_detach(event);
	return ERR_PTR(error);
}
