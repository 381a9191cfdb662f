// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A channel's descriptor, which owns the channel and its events. */
#include <linux/anon_inodes.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>

#include "channel_file.h"
#include "core/tracepoints.h"
#include "hooks/attach.h"
#include "hooks/syscalls.h"

static void destroy(struct work_struct *work)
{
	struct tracer_channel *channel = container_of(work, struct tracer_channel, release);

	tracer_syscalls_set(channel, &(struct tracer_syscalls){});
	tracer_wait_for_probes();
	tracer_syscalls_free(channel);
	tracer_rings_destroy(&channel->rings);
	tracer_scope_put(channel->scope);
	kfree(channel);
}

/* Unhooking waits for grace periods, so the ordered queue frees the events and then the channel. */
static void release_channel(struct tracer_channel *channel)
{
	struct tracer_attachment *event;
	unsigned long handle;

	xa_for_each(&channel->events, handle, event)
		tracer_event_detach(event);
	xa_destroy(&channel->events);
	queue_work(tracer_cleanup, &channel->release);
}

static int channel_release(struct inode *inode, struct file *file)
{
	release_channel(file->private_data);
	return 0;
}

static long attach(struct tracer_channel *channel, struct tracer_attach __user *argument)
{
	struct tracer_attach request;
	struct tracer_attachment *event;
	int error;

	if (copy_from_user(&request, argument, sizeof(request)))
		return -EFAULT;
	event = tracer_event_attach(channel, &request);
	if (IS_ERR(event))
		return PTR_ERR(event);
	error = xa_alloc(&channel->events, &request.handle, event, XA_LIMIT(0, U16_MAX),
			 GFP_KERNEL_ACCOUNT);
	if (!error && copy_to_user(argument, &request, sizeof(request))) {
		xa_erase(&channel->events, request.handle);
		error = -EFAULT;
	}
	if (error)
		tracer_event_detach(event);
	return error;
}

static long command(struct tracer_channel *channel, unsigned int code, unsigned long argument)
{
	struct tracer_syscall_filters syscall_filters;
	struct tracer_event_filter filter;
	struct tracer_syscalls syscalls;
	struct tracer_attachment *event;

	switch (code) {
	case TRACER_ATTACH:
		return attach(channel, (struct tracer_attach __user *)argument);
	case TRACER_ENABLE:
		event = xa_load(&channel->events, argument);
		if (event)
			WRITE_ONCE(event->enabled, true);
		return event ? 0 : -ENOENT;
	case TRACER_DETACH:
		event = xa_erase(&channel->events, argument);
		if (event)
			tracer_event_detach(event);
		return event ? 0 : -ENOENT;
	case TRACER_SET_SYSCALLS:
		return FETCH(syscalls, argument) ? tracer_syscalls_set(channel, &syscalls)
						 : -EFAULT;
	case TRACER_SET_FILTER:
		if (!FETCH(filter, argument))
			return -EFAULT;
		event = xa_load(&channel->events, filter.handle);
		return event ? tracer_event_set_filter(event, filter.program) : -ENOENT;
	case TRACER_SET_SYSCALL_FILTERS:
		if (!FETCH(syscall_filters, argument))
			return -EFAULT;
		return tracer_syscalls_set_filters(channel, &syscall_filters);
	case TRACER_TAKE_TOO_DEEP:
		return atomic_xchg(&channel->too_deep, 0) & INT_MAX;
	default:
		return -ENOTTY;
	}
}

static long channel_ioctl(struct file *file, unsigned int code, unsigned long argument)
{
	struct tracer_channel *channel = file->private_data;
	long result;

	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	mutex_lock(&channel->lock);
	result = command(channel, code, argument);
	mutex_unlock(&channel->lock);
	return result;
}

static int channel_mmap(struct file *file, struct vm_area_struct *area)
{
	struct tracer_channel *channel = file->private_data;

	return tracer_ring_memory_map(&channel->rings.memory, area);
}

static __poll_t channel_poll(struct file *file, poll_table *table)
{
	struct tracer_channel *channel = file->private_data;

	poll_wait(file, &channel->rings.consumers, table);
	return READ_ONCE(channel->rings.wakeup_pending) ? EPOLLIN : 0;
}

static ssize_t channel_read(struct file *file, char __user *buffer, size_t size, loff_t *offset)
{
	struct tracer_channel *channel = file->private_data;

	/* The consumer looks at the heads after this, and a writer wakes it after moving one. */
	smp_store_mb(channel->rings.wakeup_pending, false);
	return 0;
}

static const struct file_operations channel_operations = {
	.owner = THIS_MODULE,
	.release = channel_release,
	.unlocked_ioctl = channel_ioctl,
	.mmap = channel_mmap,
	.poll = channel_poll,
	.read = channel_read,
};

int tracer_channel_open(struct tracer_scope *scope, const struct tracer_new_channel *request)
{
	struct tracer_channel *channel = kzalloc(sizeof(*channel), GFP_KERNEL_ACCOUNT);
	int result;

	if (!channel)
		return -ENOMEM;
	kref_get(&scope->users);
	channel->scope = scope;
	mutex_init(&channel->lock);
	xa_init_flags(&channel->events, XA_FLAGS_ALLOC);
	INIT_WORK(&channel->release, destroy);
	result = tracer_rings_init(&channel->rings, &request->geometry, request->wakes);
	if (!result)
		result = tracer_set_contexts(channel, request);
	if (!result)
		result = anon_inode_getfd("tracer-channel", &channel_operations, channel,
					  O_RDWR | O_CLOEXEC);
	if (result < 0)
		release_channel(channel);
	return result;
}
