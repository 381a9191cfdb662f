/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#ifndef TRACER_ATTACH_H
#define TRACER_ATTACH_H

#include "core/event.h"

/* Returns an ERR_PTR on failure. */
struct tracer_attachment *tracer_event_attach(struct tracer_channel *channel,
					      struct tracer_attach *request);

#endif
