// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include <linux/string.h>
#include <linux/tracepoint.h>

#include "tracepoints.h"

struct search {
	const char *name;
	struct tracepoint *found;
};

static void match_name(struct tracepoint *tracepoint, void *data)
{
	struct search *search = data;

	if (!strcmp(tracepoint->name, search->name))
		search->found = tracepoint;
}

static struct tracepoint *find(const char *name)
{
	struct search search = { name, NULL };

	for_each_kernel_tracepoint(match_name, &search);
	return search.found;
}

int tracer_hook(const char *name, void *probe, void *data)
{
	struct tracepoint *tracepoint = find(name);

	return tracepoint ? tracepoint_probe_register_may_exist(tracepoint, probe, data) : -ENOENT;
}

void tracer_unhook(const char *name, void *probe, void *data)
{
	struct tracepoint *tracepoint = find(name);

	if (tracepoint)
		tracepoint_probe_unregister(tracepoint, probe, data);
}

/* This includes an RCU grace period, which covers all code that runs with preemption off. */
void tracer_wait_for_probes(void)
{
	tracepoint_synchronize_unregister();
}
