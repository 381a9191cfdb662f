/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#ifndef TRACER_TRACEPOINTS_H
#define TRACER_TRACEPOINTS_H

/*
 * The kernel's own tracepoints, by name. A probe may take fewer arguments than its tracepoint
 * passes, which the x86-64 calling convention allows.
 */
int tracer_hook(const char *name, void *probe, void *data);
void tracer_unhook(const char *name, void *probe, void *data);

/* Returns when every probe that was running, on any kind of hook, has ended. */
void tracer_wait_for_probes(void);

#endif
