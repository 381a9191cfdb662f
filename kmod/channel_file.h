/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#ifndef TRACER_CHANNEL_FILE_H
#define TRACER_CHANNEL_FILE_H

#include <linux/uaccess.h>

#include "core/scope.h"

/* Copies an ioctl's request. */
#define FETCH(request, argument)                                                                   \
	(!copy_from_user(&(request), (void __user *)(argument), sizeof(request)))

/* Returns a descriptor. */
int tracer_channel_open(struct tracer_scope *scope, const struct tracer_new_channel *request);

#endif
