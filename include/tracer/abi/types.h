/* SPDX-License-Identifier: MIT */
#ifndef TRACER_ABI_TYPES_H
#define TRACER_ABI_TYPES_H

#ifdef __KERNEL__
#include <linux/types.h>
#else
#include <stdint.h>
#endif

#endif
