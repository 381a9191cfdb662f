// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include <linux/binfmts.h>
#include <linux/bsearch.h>
#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/user_namespace.h>
#include <linux/vmalloc.h>

#include "scope.h"
#include "tracepoints.h"

struct tracer_tracked {
	struct tracer_trackers lists;
	u64 values[];
};

#define READ_NOFAULT(place)                                                                        \
	({                                                                                         \
		union {                                                                            \
			typeof(place) value;                                                       \
			u8 bytes[sizeof(place)];                                                   \
		} copy = {};                                                                       \
		copy_from_kernel_nofault(copy.bytes, (__force const void *)&(place),               \
					 sizeof(copy));                                            \
		copy.value;                                                                        \
	})

static const struct upid *innermost_upid(const struct task_struct *task)
{
	const struct pid *pid = READ_NOFAULT(task->thread_pid);

	return &pid->numbers[READ_NOFAULT(pid->level)];
}

static u64 cgroup_of(const struct task_struct *task)
{
#ifdef CONFIG_CGROUPS
	const struct css_set *set = (__force const struct css_set *)READ_NOFAULT(task->cgroups);
	const struct cgroup *cgroup = READ_NOFAULT(set->dfl_cgrp);
	const struct kernfs_node *node = READ_NOFAULT(cgroup->kn);

	return READ_NOFAULT(node->id);
#else
	return 0;
#endif
}

/* What a user namespace with this map calls the id. */
static u32 inner_id(const struct uid_gid_map *map, u32 id)
{
	u32 count = min_t(u32, READ_NOFAULT(map->nr_extents), UID_GID_MAP_MAX_EXTENTS);
	const struct uid_gid_extent *extents =
		count <= UID_GID_MAP_MAX_BASE_EXTENTS ? map->extent : READ_NOFAULT(map->forward);

	while (count--) {
		struct uid_gid_extent extent = READ_NOFAULT(extents[count]);

		if (id - extent.lower_first < extent.count)
			return id - extent.lower_first + extent.first;
	}
	return DEFAULT_OVERFLOWUID;
}

u64 tracer_task_value(const struct task_struct *task, enum tracer_task_value which)
{
	const struct pid_namespace *pid_ns;
	const struct user_namespace *user_ns;
	const struct cred *credentials;
	const struct upid *ids;

	switch (which) {
	case TRACER_TASK_PID:
		return READ_NOFAULT(task->tgid);
	case TRACER_TASK_VPID:
	case TRACER_TASK_VTID:
		ids = innermost_upid(which == TRACER_TASK_VPID ? READ_NOFAULT(task->group_leader)
							       : task);
		return READ_NOFAULT(ids->nr);
	case TRACER_TASK_UID:
	case TRACER_TASK_GID:
		credentials = (__force const struct cred *)READ_NOFAULT(task->real_cred);
		return which == TRACER_TASK_UID ? READ_NOFAULT(credentials->uid.val)
						: READ_NOFAULT(credentials->gid.val);
	case TRACER_TASK_VUID:
	case TRACER_TASK_VGID:
		credentials = (__force const struct cred *)READ_NOFAULT(task->real_cred);
		user_ns = READ_NOFAULT(credentials->user_ns);
		return which == TRACER_TASK_VUID
			       ? inner_id(&user_ns->uid_map, READ_NOFAULT(credentials->uid.val))
			       : inner_id(&user_ns->gid_map, READ_NOFAULT(credentials->gid.val));
	case TRACER_TASK_CGROUP_ID:
		return cgroup_of(task);
	case TRACER_TASK_PID_NS:
		ids = innermost_upid(task);
		pid_ns = READ_NOFAULT(ids->ns);
		return READ_NOFAULT(pid_ns->ns.inum);
	default:
		return READ_NOFAULT(task->pid);
	}
}

static int compare(const void *left, const void *right)
{
	return (*(const u64 *)left > *(const u64 *)right) -
	       (*(const u64 *)left < *(const u64 *)right);
}

bool tracer_scope_check(struct tracer_scope *scope, const struct task_struct *task)
{
	const struct tracer_tracked *tracked = rcu_dereference_raw(scope->tracked);
	const u64 *list;
	int which;

	if (scope->follows_command &&
	    !(*tracer_thread_byte(scope, READ_NOFAULT(task->pid)) & TRACER_FOLLOWED))
		return false;
	if (!tracked)
		return true;
	list = tracked->values;
	for (which = 0; which < TRACER_TRACKED_VALUES; list += tracked->lists.counts[which++]) {
		u32 mode = tracked->lists.modes[which];
		u64 value;

		if (mode == TRACER_TRACK_ALL)
			continue;
		value = tracer_task_value(task, which);
		if (!__inline_bsearch(&value, list, tracked->lists.counts[which], sizeof(value),
				      compare) == (mode == TRACER_TRACK_LISTED))
			return false;
	}
	return true;
}

int tracer_scope_track(struct tracer_scope *scope, const struct tracer_trackers *trackers)
{
	struct tracer_tracked *tracked = NULL;
	bool restricts = false;
	u64 count = 0;
	int which;

	for (which = 0; which < TRACER_TRACKED_VALUES; which++) {
		count += trackers->counts[which];
		restricts |= trackers->modes[which] != TRACER_TRACK_ALL;
		if (trackers->modes[which] > TRACER_TRACK_UNLISTED || count > TRACER_MAX_TRACKED)
			return -EINVAL;
	}
	if (restricts) {
		tracked = kvmalloc(struct_size(tracked, values, count), GFP_KERNEL_ACCOUNT);
		if (!tracked)
			return -ENOMEM;
		tracked->lists = *trackers;
		if (copy_from_user(tracked->values, u64_to_user_ptr(trackers->values),
				   count * sizeof(u64))) {
			kvfree(tracked);
			return -EFAULT;
		}
	}
	mutex_lock(&scope->lock);
	tracked = rcu_replace_pointer(scope->tracked, tracked, lockdep_is_held(&scope->lock));
	WRITE_ONCE(scope->is_restricted, restricts || scope->follows_command);
	mutex_unlock(&scope->lock);
	if (tracked)
		tracer_wait_for_probes();
	kvfree(tracked);
	return 0;
}

static bool is_command(struct tracer_scope *scope, const struct task_struct *task)
{
	return scope->command.vpid &&
	       tracer_task_value(task, TRACER_TASK_VPID) == scope->command.vpid &&
	       tracer_task_value(task, TRACER_TASK_PID_NS) == scope->command.pid_ns;
}

/* The command's exec maps its program before the command is followed. */
static bool may_record(struct tracer_scope *scope, const struct task_struct *task)
{
	return tracer_scope_admits(scope, task) || is_command(scope, task);
}

bool tracer_scope_covers(struct tracer_scope *scope, const struct mm_struct *memory)
{
	const struct task_struct *process, *thread;
	bool is_own = memory == current->mm;
	bool covers;

	if (!READ_ONCE(scope->is_restricted))
		return true;
	/* As in a probe, this keeps the lists of tracked values alive, and the tasks too. */
	rcu_read_lock();
	preempt_disable();
	covers = is_own && may_record(scope, current);
	if (!covers && !(is_own && atomic_read(&memory->mm_users) == 1)) {
		for_each_process_thread(process, thread) covers =
			covers || (READ_ONCE(thread->mm) == memory && may_record(scope, thread));
	}
	preempt_enable();
	rcu_read_unlock();
	return covers;
}

/*
 * Every new thread's byte is written, so an id that is used again needs no clean-up at exit. The
 * workers of io_uring and vhost are born without sched_process_fork.
 */
static void on_new_task(void *data, struct task_struct *child)
{
	*tracer_thread_byte(data, child->pid) = *tracer_thread_byte(data, current->pid);
}

static void on_exec(void *data)
{
	if (is_command(data, current))
		*tracer_thread_byte(data, current->pid) = TRACER_FOLLOWED;
}

int tracer_scope_follow(struct tracer_scope *scope, const struct tracer_follow *command)
{
	int error = -EBUSY;

	mutex_lock(&scope->lock);
	if (scope->follows_command)
		goto out;
	scope->command = *command;
	error = tracer_hook("task_newtask", on_new_task, scope);
	if (error)
		goto out;
	/* From here on the last put unhooks, and waits. */
	scope->follows_command = true;
	WRITE_ONCE(scope->is_restricted, true);
	error = tracer_hook("sched_process_exec", on_exec, scope);
out:
	mutex_unlock(&scope->lock);
	return error;
}

struct tracer_scope *tracer_scope_create(void)
{
	struct tracer_scope *scope = kzalloc(sizeof(*scope), GFP_KERNEL_ACCOUNT);

	if (!scope)
		return NULL;
	scope->threads =
		__vmalloc(PID_MAX_LIMIT + TRACER_NOTES * sizeof(u64),
			  GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_RETRY_MAYFAIL | __GFP_NOWARN);
	if (!scope->threads) {
		kfree(scope);
		return NULL;
	}
	scope->notes = (u64 *)(scope->threads + PID_MAX_LIMIT);
	mutex_init(&scope->lock);
	kref_init(&scope->users);
	return scope;
}

static void destroy(struct kref *users)
{
	struct tracer_scope *scope = container_of(users, struct tracer_scope, users);

	if (scope->follows_command) {
		tracer_unhook("task_newtask", on_new_task, scope);
		tracer_unhook("sched_process_exec", on_exec, scope);
		tracer_wait_for_probes();
	}
	kvfree(rcu_dereference_raw(scope->tracked));
	vfree(scope->threads);
	kfree(scope);
}

void tracer_scope_put(struct tracer_scope *scope)
{
	kref_put(&scope->users, destroy);
}
