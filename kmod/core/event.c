// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include <linux/slab.h>
#include <linux/string.h>

#include "event.h"
#include "filter.h"
#include "tracepoints.h"

static void destroy(struct work_struct *work)
{
	struct tracer_attachment *event = container_of(work, struct tracer_attachment, release);

	if (event->unhook && event->unhooks_slowly)
		event->unhook(event);
	if (event->unhook)
		tracer_wait_for_probes();
	tracer_filter_replace(&event->filter, NULL);
	kfree(event->state);
	kvfree(event->steps);
	kfree(event);
}

void tracer_event_detach(struct tracer_attachment *event)
{
	WRITE_ONCE(event->enabled, false);
	if (event->unhook && !event->unhooks_slowly)
		event->unhook(event);
	queue_work(tracer_cleanup, &event->release);
}

struct tracer_attachment *tracer_event_create(struct tracer_channel *channel,
					      const struct tracer_attach *request)
{
	struct tracer_attachment *event = kzalloc(sizeof(*event), GFP_KERNEL_ACCOUNT);

	if (!event)
		return NULL;
	event->channel = channel;
	event->id = request->id;
	memcpy(event->name, request->name, sizeof(event->name));
	INIT_WORK(&event->release, destroy);
	return event;
}

int tracer_event_set_filter(struct tracer_attachment *event, int descriptor)
{
	struct bpf_prog *filter = descriptor == -1 ? NULL : tracer_filter_get(descriptor);

	if (IS_ERR(filter))
		return PTR_ERR(filter);
	tracer_filter_replace(&event->filter, filter);
	return 0;
}

bool tracer_event_run_filter(const struct bpf_prog *filter, u64 first, u64 second, u64 third,
			     u64 fourth, const u64 *more)
{
	struct tracer_filter_context context = { { first, second, third, fourth } };
	struct tracer_filter_context *argument = &context;

	if (more)
		memcpy(&context.words[4], more, 2 * sizeof(u64));
	return tracer_filter_run(filter, &argument) != TRACER_REJECT;
}
