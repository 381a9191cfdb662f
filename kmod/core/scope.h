/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#ifndef TRACER_SCOPE_H
#define TRACER_SCOPE_H

#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/sched.h>

#include <tracer/abi/module.h>

/* In a thread's byte. */
#define TRACER_FOLLOWED 1

struct tracer_tracked;

/* Which tasks a session records. Its channels keep it alive. */
struct tracer_scope {
	bool is_restricted; /* it follows a command, or has trackers */
	bool follows_command;
	u8 *threads; /* a byte for each thread id */
	u64 *notes; /* TRACER_NOTES of them, which follow those bytes */
	struct tracer_tracked __rcu *tracked;
	struct tracer_follow command;
	struct mutex lock;
	struct kref users;
};

struct tracer_scope *tracer_scope_create(void);
void tracer_scope_put(struct tracer_scope *scope);
int tracer_scope_follow(struct tracer_scope *scope, const struct tracer_follow *command);
int tracer_scope_track(struct tracer_scope *scope, const struct tracer_trackers *trackers);

/* Whether any task that runs in this address space may be recorded. */
bool tracer_scope_covers(struct tracer_scope *scope, const struct mm_struct *memory);

/* These take any address for the task, and read zeros where it is bad. */
bool tracer_scope_check(struct tracer_scope *scope, const struct task_struct *task);
u64 tracer_task_value(const struct task_struct *task, enum tracer_task_value which);

static __always_inline u8 *tracer_thread_byte(struct tracer_scope *scope, u32 tid)
{
	return &scope->threads[tid % PID_MAX_LIMIT];
}

/* `task` must be a valid pointer. */
static __always_inline bool tracer_scope_admits(struct tracer_scope *scope,
						const struct task_struct *task)
{
	if (!READ_ONCE(scope->is_restricted))
		return true;
	if (!rcu_access_pointer(scope->tracked))
		return !scope->follows_command ||
		       *tracer_thread_byte(scope, task->pid) & TRACER_FOLLOWED;
	return tracer_scope_check(scope, task);
}

#endif
