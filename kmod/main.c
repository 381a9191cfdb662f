// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Loading and unloading, and the control device. */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/security.h>
#include <linux/slab.h>

#include "channel_file.h"
#include "core/record.h"
#include "hooks/hooks.h"

static int session_open(struct inode *inode, struct file *file)
{
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	/* A recipe can read any of the kernel's memory, as an eBPF program can. */
	if (security_locked_down(LOCKDOWN_BPF_READ_KERNEL))
		return -EPERM;
	file->private_data = tracer_scope_create();
	return file->private_data ? nonseekable_open(inode, file) : -ENOMEM;
}

static int session_release(struct inode *inode, struct file *file)
{
	tracer_scope_put(file->private_data);
	return 0;
}

static long get_declared(struct tracer_declared __user *argument)
{
	struct tracer_declared *description = memdup_user(argument, sizeof(*description));
	int error;

	if (IS_ERR(description))
		return PTR_ERR(description);
	error = tracer_describe_declared(description);
	if (!error && copy_to_user(argument, description, sizeof(*description)))
		error = -EFAULT;
	kfree(description);
	return error;
}

static long session_ioctl(struct file *file, unsigned int code, unsigned long argument)
{
	struct tracer_scope *scope = file->private_data;
	struct tracer_new_channel channel;
	struct tracer_trackers trackers;
	struct tracer_follow command;

	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	switch (code) {
	case TRACER_GET_VERSION:
		return TRACER_MODULE_VERSION;
	case TRACER_FOLLOW:
		return FETCH(command, argument) ? tracer_scope_follow(scope, &command) : -EFAULT;
	case TRACER_IS_FOLLOWED:
		return argument < PID_MAX_LIMIT
			       ? *tracer_thread_byte(scope, argument) & TRACER_FOLLOWED
			       : -EINVAL;
	case TRACER_ADD_FOLLOWED:
		if (argument >= PID_MAX_LIMIT)
			return -EINVAL;
		WRITE_ONCE(*tracer_thread_byte(scope, argument), TRACER_FOLLOWED);
		return 0;
	case TRACER_SET_TRACKERS:
		return FETCH(trackers, argument) ? tracer_scope_track(scope, &trackers) : -EFAULT;
	case TRACER_NEW_CHANNEL:
		return FETCH(channel, argument) ? tracer_channel_open(scope, &channel) : -EFAULT;
	case TRACER_GET_DECLARED:
		return get_declared((struct tracer_declared __user *)argument);
	default:
		return -ENOTTY;
	}
}

static const struct file_operations session_operations = {
	.owner = THIS_MODULE,
	.open = session_open,
	.release = session_release,
	.unlocked_ioctl = session_ioctl,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "tracer",
	.fops = &session_operations,
	.mode = 0600,
};

static int __init tracer_init(void)
{
	int error;

	BUILD_BUG_ON(sizeof(struct tracer_kernel_control) > TRACER_KERNEL_DATA_OFFSET);
	tracer_cleanup = alloc_ordered_workqueue("tracer-cleanup", 0);
	if (!tracer_cleanup)
		return -ENOMEM;
	error = tracer_nesting_init();
	if (!error)
		error = tracer_scratch_init();
	if (!error)
		error = tracer_clock_start();
	if (error)
		goto free;
	error = tracer_perf_start();
	if (error)
		goto stop_clock;
	error = tracer_ring_memory_start();
	if (error)
		goto stop_perf;
	error = misc_register(&device);
	if (!error)
		return 0;

	tracer_ring_memory_stop();
stop_perf:
	tracer_perf_stop();
stop_clock:
	tracer_clock_stop();
free:
	tracer_scratch_destroy();
	destroy_workqueue(tracer_cleanup);
	return error;
}

/* Every descriptor is closed by now, and their clean-up is in the queue. */
static void __exit tracer_exit(void)
{
	misc_deregister(&device);
	destroy_workqueue(tracer_cleanup);
	tracer_ring_memory_stop();
	tracer_perf_stop();
	tracer_clock_stop();
	tracer_scratch_destroy();
}

module_init(tracer_init);
module_exit(tracer_exit);
MODULE_DESCRIPTION("Records kernel events into lockless per-CPU rings");
MODULE_LICENSE("Dual MIT/GPL");
