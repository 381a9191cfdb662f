// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Checks a request for an event, and puts the event on the kind of hook that it asks for. */
#include <linux/perf_event.h>
#include <linux/string.h>

#include "attach.h"
#include "core/recipe.h"
#include "core/tracepoints.h"
#include "hooks.h"

/* A recipe reads only the arguments that its tracepoint has; the rest are whatever was there. */
static void on_any_tracepoint(void *event, u64 first, u64 second, u64 third, u64 fourth, u64 fifth,
			      u64 sixth)
{
	const u64 arguments[] = { first, second, third, fourth, fifth, sixth };

	tracer_run_recipe(event, arguments, sizeof(arguments));
}

static void unhook_tracepoint(struct tracer_attachment *event)
{
	tracer_unhook(event->name, event->probe, event);
}

static int hook_tracepoint(struct tracer_attachment *event, struct tracer_attach *request)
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

/* Only these members are taken, so the caller can ask perf for nothing else. */
static int hook_by_attributes(struct tracer_attachment *event, const struct tracer_attach *request)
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

static int hook(struct tracer_attachment *event, struct tracer_attach *request)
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

struct tracer_attachment *tracer_event_attach(struct tracer_channel *channel,
					      struct tracer_attach *request)
{
	struct tracer_attachment *event;
	int error;

	if (request->id >= TRACER_ID_LIMIT || !request->step_count ||
	    request->step_count > TRACER_MAX_STEPS ||
	    !memchr(request->name, '\0', sizeof(request->name)))
		return ERR_PTR(-EINVAL);
	event = tracer_event_create(channel, request);
	if (!event)
		return ERR_PTR(-ENOMEM);
	error = hook(event, request);
	if (!error)
		return event;
	tracer_event_detach(event);
	return ERR_PTR(error);
}
