/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#ifndef TRACER_RECIPE_H
#define TRACER_RECIPE_H

#include "event.h"

bool tracer_recipe_is_valid(const struct tracer_step *steps, u32 count);
void tracer_run_recipe(struct tracer_attachment *event, const void *context, size_t context_size);

#endif
