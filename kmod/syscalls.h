/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#ifndef TRACER_SYSCALLS_H
#define TRACER_SYSCALLS_H

#include "channel.h"

/* The caller holds the channel's lock. The rows change while events flow. */
int tracer_syscalls_set(struct tracer_channel *channel, const struct tracer_syscalls *request);

/* Once they are detached and no probe runs. */
void tracer_syscalls_free(struct tracer_channel *channel);

#endif
