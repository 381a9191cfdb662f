/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#ifndef TRACER_TRACER_EVENTS_H
#define TRACER_TRACER_EVENTS_H

/* How another module declares and emits events of its own. See example/. */

#include <linux/list.h>
#include <linux/module.h>

#include <tracer/abi/event.h>

struct tracer_kernel_event {
	const char *name; /* letters, digits and '_', under 128 bytes */
	const struct tracer_field *fields; /* without labels; arrays of up to 4096 bytes */
	unsigned int field_count;
	struct module *owner; /* cannot be unloaded while a session has the event */

	/* tracer.ko's own. */
	struct list_head declared;
	struct list_head hooked;
};

#define TRACER_KERNEL_EVENT(variable, event_name, field_array)                                     \
	struct tracer_kernel_event variable = {                                                    \
		.name = event_name,                                                                \
		.fields = field_array,                                                             \
		.field_count = ARRAY_SIZE(field_array),                                            \
		.owner = THIS_MODULE,                                                              \
		.hooked = LIST_HEAD_INIT(variable.hooked),                                         \
	}

/* These may sleep. Declaring gives -EINVAL for a bad description, and -EEXIST for a taken name. */
int tracer_declare_event(struct tracer_kernel_event *event);
/* From the module's exit function, or from an init function that fails. */
void tracer_withdraw_event(struct tracer_kernel_event *event);

static inline bool tracer_event_enabled(const struct tracer_kernel_event *event)
{
	return !list_empty(&event->hooked);
}

/*
 * From any context, NMIs included. The arguments are in field order without padding: a scalar by
 * value, and anything else as a struct tracer_slice, of which a string uses only the address.
 */
void tracer_emit_event(struct tracer_kernel_event *event, const void *arguments, size_t size);

#endif
