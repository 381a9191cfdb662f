// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The events of other modules. */
#include <linux/ctype.h>
#include <linux/rculist.h>

#include "core/recipe.h"
#include "hooks.h"
#include "tracer_events.h"

static DEFINE_MUTEX(lock);
static LIST_HEAD(declared);

static bool is_name(const char *name, size_t size)
{
	size_t length = 0;

	while (name && (isalnum(name[length]) || name[length] == '_') && isascii(name[length]))
		length++;
	return length && length < size && !name[length];
}

static u32 max_array_length(enum tracer_type type)
{
	static const u8 sizes[TRACER_TYPE_CHAR + 1] = {
		1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 1, 8, 8, 1, 1
	};

	return TRACER_KERNEL_MAX_PART / sizes[type];
}

static bool is_valid(const struct tracer_kernel_event *event)
{
	const struct tracer_field *field, *earlier;

	if (!is_name(event->name, TRACER_NAME_SIZE) || event->field_count > TRACER_MAX_FIELDS)
		return false;
	for (field = event->fields; field != event->fields + event->field_count; field++) {
		if (!is_name(field->name, TRACER_FIELD_NAME_SIZE) || field->labels ||
		    field->type > TRACER_TYPE_CHAR || field->shape > TRACER_SHAPE_SEQUENCE ||
		    (field->shape == TRACER_SHAPE_ARRAY &&
		     (!field->length || field->length > max_array_length(field->type))))
			return false;
		for (earlier = event->fields; earlier != field; earlier++) {
			if (!strcmp(earlier->name, field->name))
				return false;
		}
	}
	return true;
}

static struct tracer_kernel_event *find(const char *name)
{
	struct tracer_kernel_event *event;

	list_for_each_entry(event, &declared, declared) {
		if (!strcmp(event->name, name))
			return event;
	}
	return NULL;
}

int tracer_declare_event(struct tracer_kernel_event *event)
{
	int error = -EEXIST;

	if (!is_valid(event))
		return -EINVAL;
	mutex_lock(&lock);
	if (!find(event->name)) {
		list_add_tail(&event->declared, &declared);
		error = 0;
	}
	mutex_unlock(&lock);
	return error;
}
EXPORT_SYMBOL_GPL(tracer_declare_event);

void tracer_withdraw_event(struct tracer_kernel_event *event)
{
	mutex_lock(&lock);
	list_del(&event->declared);
	mutex_unlock(&lock);
}
EXPORT_SYMBOL_GPL(tracer_withdraw_event);

void tracer_emit_event(struct tracer_kernel_event *event, const void *arguments, size_t size)
{
	struct tracer_attachment *hooked;

	/* With preemption off this is an RCU read section, so lockdep need not be asked. */
	preempt_disable_notrace();
	list_for_each_entry_rcu(hooked, &event->hooked, listed, true)
		tracer_run_recipe(hooked, arguments, size);
	preempt_enable_notrace();
}
EXPORT_SYMBOL_GPL(tracer_emit_event);

static void unhook(struct tracer_attachment *hooked)
{
	mutex_lock(&lock);
	list_del_rcu(&hooked->listed);
	mutex_unlock(&lock);
	module_put(hooked->declared->owner);
}

int tracer_declared_hook(struct tracer_attachment *hooked)
{
	struct tracer_kernel_event *event;
	int error = -ENOENT;

	mutex_lock(&lock);
	event = find(hooked->name);
	/* A module whose init may yet fail would be freed whatever its count of users. */
	if (event && (!event->owner || event->owner->state == MODULE_STATE_LIVE) &&
	    try_module_get(event->owner)) {
		hooked->declared = event;
		hooked->unhook = unhook;
		list_add_tail_rcu(&hooked->listed, &event->hooked);
		error = 0;
	}
	mutex_unlock(&lock);
	return error;
}

static void describe(const struct tracer_kernel_event *event, struct tracer_declared *description)
{
	unsigned int index;

	strscpy(description->name, event->name, sizeof(description->name));
	description->field_count = event->field_count;
	for (index = 0; index < event->field_count; index++) {
		const struct tracer_field *field = &event->fields[index];

		strscpy(description->fields[index].name, field->name, TRACER_FIELD_NAME_SIZE);
		description->fields[index].length = field->length;
		description->fields[index].type = field->type;
		description->fields[index].shape = field->shape;
	}
}

int tracer_describe_declared(struct tracer_declared *description)
{
	const struct tracer_kernel_event *event;
	int error = -ENOENT;
	u32 index = 0;

	mutex_lock(&lock);
	list_for_each_entry(event, &declared, declared) {
		if (index++ == description->index) {
			describe(event, description);
			error = 0;
			break;
		}
	}
	mutex_unlock(&lock);
	return error;
}
