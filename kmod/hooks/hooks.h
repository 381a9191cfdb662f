/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#ifndef TRACER_HOOKS_H
#define TRACER_HOOKS_H

/* The kinds of hook. A function that hooks an event sets its `unhook`. */

#include "core/event.h"

struct perf_event_attr;

/* direct.c: a probe written for this tracepoint, or NULL. */
void *tracer_find_direct_probe(const char *name, u32 fixed_size);

/* perf.c */
int tracer_perf_start(void);
void tracer_perf_stop(void);
int tracer_perf_hook(struct tracer_attachment *event, const struct perf_event_attr *attributes);

/* probes.c */
int tracer_kprobe_hook(struct tracer_attachment *event, const struct perf_event_attr *attributes);
int tracer_uprobe_hook(struct tracer_attachment *event, const struct perf_event_attr *attributes);

/* declared.c */
int tracer_declared_hook(struct tracer_attachment *event);
int tracer_describe_declared(struct tracer_declared *description);

#endif
