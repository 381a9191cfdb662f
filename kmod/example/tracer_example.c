// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * A module with an event of its own:
 *
 *   tracer record -k example_greeting -- sh -c 'printf hello
 * >/sys/module/tracer_example/parameters/greet'
 */
#include <tracer_events.h>

static const struct tracer_field greeting_fields[] = {
	{ .name = "number", .type = TRACER_TYPE_U32 },
	{ .name = "text", .type = TRACER_TYPE_CHAR, .shape = TRACER_SHAPE_STRING },
};

struct greeting_arguments {
	u32 number;
	struct tracer_slice text;
} __packed;

static TRACER_KERNEL_EVENT(greeting, "example_greeting", greeting_fields);

static int greet(const char *text, const struct kernel_param *parameter)
{
	static u32 greetings;
	struct greeting_arguments arguments = { ++greetings, { (unsigned long)text } };

	if (tracer_event_enabled(&greeting))
		tracer_emit_event(&greeting, &arguments, sizeof(arguments));
	return 0;
}

static const struct kernel_param_ops greet_operations = { .set = greet };
module_param_cb(greet, &greet_operations, NULL, 0200);

static int __init example_init(void)
{
	return tracer_declare_event(&greeting);
}

static void __exit example_exit(void)
{
	tracer_withdraw_event(&greeting);
}

module_init(example_init);
module_exit(example_exit);
MODULE_DESCRIPTION("An example of events from another module");
MODULE_LICENSE("Dual MIT/GPL");
