/* SPDX-License-Identifier: MIT */
/* Gathers the events of one executable or shared object in a section, and registers them. */
#ifndef TRACER_DETAIL_MODULE_H
#define TRACER_DETAIL_MODULE_H

#include <tracer/abi/event.h>
#include <tracer/detail/language.h>

/* Nothing refers to an entry, so --gc-sections has to be told to keep it. */
#if __has_attribute(retain)
#define TRACER_DETAIL_ENTRY __attribute__((section("tracer_events"), used, retain))
#define TRACER_DETAIL_ENTRY_FLAGS "awR"
#else
#define TRACER_DETAIL_ENTRY __attribute__((section("tracer_events"), used))
#define TRACER_DETAIL_ENTRY_FLAGS "aw"
#endif

#define TRACER_DETAIL_DESCRIPTOR(variable, name, level, role, field_count, fields) \
  static struct tracer_event variable = {TRACER_DETAIL_NULL,                       \
                                         sizeof(struct tracer_event),              \
                                         TRACER_EVENT_VERSION,                     \
                                         level,                                    \
                                         role,                                     \
                                         field_count,                              \
                                         name,                                     \
                                         fields};                                  \
  static struct tracer_event* TRACER_DETAIL_JOIN(variable, _entry) TRACER_DETAIL_ENTRY = &variable

/* The linker defines the two bounds only if the section exists. */
static struct tracer_event* tracer_detail_no_event TRACER_DETAIL_ENTRY = TRACER_DETAIL_NULL;

extern struct tracer_event* tracer_detail_first_entry[] __asm__("__start_tracer_events")
    __attribute__((visibility("hidden")));
extern struct tracer_event* tracer_detail_last_entry[] __asm__("__stop_tracer_events")
    __attribute__((visibility("hidden")));

/* GCC does not pass on the visibility of a declaration that has an assembler name. */
__asm__(".hidden __start_tracer_events\n.hidden __stop_tracer_events");

/* 101 is the first priority that programs may use, so their own constructors can be traced. */
__attribute__((constructor(101))) static void tracer_detail_register(void) {
  tracer_register_events(tracer_detail_first_entry, tracer_detail_last_entry);
}

__attribute__((destructor(101))) static void tracer_detail_unregister(void) {
  tracer_unregister_events(tracer_detail_first_entry);
}

#endif
