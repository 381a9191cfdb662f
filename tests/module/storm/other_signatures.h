/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Read before direct.c, this makes each tracepoint with a direct probe seem to have changed. */
#include <linux/interrupt.h>
#include <trace/events/irq.h>
#include <trace/events/sched.h>

void check_another_signature(void (*probe)(void *data, char changed));

#define check_trace_callback_type_sched_switch check_another_signature
#define check_trace_callback_type_sched_waking check_another_signature
#define check_trace_callback_type_sched_wakeup check_another_signature
#define check_trace_callback_type_sched_wakeup_new check_another_signature
#define check_trace_callback_type_softirq_entry check_another_signature
#define check_trace_callback_type_softirq_exit check_another_signature
#define check_trace_callback_type_softirq_raise check_another_signature
#define check_trace_callback_type_irq_handler_exit check_another_signature
