/* SPDX-License-Identifier: MIT */
/*
 * An event record, the same in every ring and in the trace: a header, the channel's contexts, then
 * the fields, in the machine's (little-endian) byte order and without padding.
 *
 *   compact    | id:12    | time:20 |              the time's low bits; readers add the wraps
 *   extended   | all ones | id:20   | time:64 |
 *
 * A header may be compact only if less than 2^20 ns have passed since the stream's last record.
 */
#ifndef TRACER_ABI_RECORD_H
#define TRACER_ABI_RECORD_H

#define TRACER_ID_BITS 12
#define TRACER_TIME_BITS 20
#define TRACER_EXTENDED 0xfffU
#define TRACER_COMPACT_SIZE 4
#define TRACER_EXTENDED_SIZE 12

/* In a ring only: in place of a header, it says that the rest of the sub-buffer is unused. */
#define TRACER_PADDING 0xffffffffU
#define TRACER_ID_LIMIT 0xfffffU /* ids are below it, so that no header reads as padding */

#define TRACER_MAX_EVENT_SIZE (256U << 10) /* fields and contexts */

#endif
