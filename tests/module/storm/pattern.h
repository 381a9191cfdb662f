/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a storm's events hold, for the module that emits them and the test that judges them. */
#ifndef TRACER_STORM_PATTERN_H
#define TRACER_STORM_PATTERN_H

#include <tracer/abi/types.h>

enum { STORM_THREAD, STORM_TIMER, STORM_NMI, STORM_SOURCES };

/* Of many lengths, so that records fall at every alignment. */
static inline const char *storm_text(uint32_t number)
{
	return &"abcdefghijklm"[number % 13];
}

static inline uint64_t storm_checksum(uint64_t cpu, uint64_t source, uint64_t depth,
				      uint64_t number, uint64_t outer)
{
	const uint64_t odd = 0x9e3779b97f4a7c15ULL;

	return (((((cpu + 1) * odd + source) * odd + depth) * odd + number) * odd + outer) * odd;
}

#endif
