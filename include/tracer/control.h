/* SPDX-License-Identifier: MIT */
/*
 * The functions that a program calls by name; <tracer/tracepoint.h> includes this. Those that give
 * an int give 0 or an error number. None changes errno, and none is for a signal handler.
 */
#ifndef TRACER_CONTROL_H
#define TRACER_CONTROL_H

#include <tracer/abi/event.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Has callback(argument) called, on a thread of the library's, whenever a trace begins that lacks
 * the program's earlier events. Fails with EEXIST if that pair is there already.
 */
TRACER_API int tracer_add_state_dump(void (*callback)(void*), void* argument);

/* Waits for a call that is running, unless this is called from it. */
TRACER_API void tracer_remove_state_dump(void (*callback)(void*), void* argument);

/*
 * Ends the library's threads, for unshare() and setns(). Events are still recorded, by the rules
 * of that moment. Pauses nest. Both functions fail with EDEADLK in a state-dump callback.
 */
TRACER_API int tracer_pause_helper(void);

/* Ends a pause. If no thread can be started, it fails and the pause goes on. */
TRACER_API int tracer_resume_helper(void);

#ifdef __cplusplus
}
#endif

#endif
