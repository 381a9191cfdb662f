// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* One probe at system-call entry and one at exit, driven by a table. */
#include <linux/compat.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <asm/syscall.h>
#include <trace/events/syscalls.h>

#include "record.h"
#include "syscalls.h"
#include "tracepoints.h"

#define ROWS (2 * TRACER_SYSCALL_ROWS)

/* In a thread's byte: the paths that its last entry could not read. Every channel's exit looks. */
#define FAULT_BIT(argument) (2 << (argument))

struct tracer_syscall_probes {
	struct tracer_channel *channel;
	u32 path_id;
	bool is_hooked;
	/* A row is written once, when it is first used. After that only its kind changes. */
	struct tracer_syscall_row rows[ROWS];
};

static __always_inline const struct tracer_syscall_row *
find_row(const struct tracer_syscall_probes *probes, unsigned long number, bool is_32_bit)
{
	const struct tracer_syscall_row *row =
		&probes->rows[min_t(unsigned long, number, TRACER_SYSCALL_ROWS - 1)];

	/* The compiler would otherwise work the address out again at each use. */
	OPTIMIZER_HIDE_VAR(row);
	return unlikely(is_32_bit) ? row + TRACER_SYSCALL_ROWS : row;
}

static noinline void write_entry(struct tracer_channel *channel,
				 struct tracer_kernel_control *control,
				 const struct tracer_syscall_row *row, struct pt_regs *registers,
				 long number)
{
	unsigned long arguments[TRACER_SYSCALL_ARGUMENTS];
	void *scratch = tracer_scratch();
	void *at = tracer_put_contexts(channel, scratch);
	u8 *thread = tracer_thread_byte(channel->scope, current->pid);
	u8 faults = 0;
	int index;

	syscall_get_arguments(current, registers, arguments);
	if (row->kind_when_on == TRACER_SYSCALL_UNNAMED)
		at = tracer_put(at, s64, number);
	for (index = 0; index < row->count && at - scratch <= TRACER_KERNEL_MAX_RECORD; index++) {
		void *end;

		if (!(row->strings & BIT(index))) {
			tracer_put(at, u64, arguments[index]);
			at += row->widths[index];
			continue;
		}
		end = tracer_try_put_string(at, arguments[index], true);
		if (!end && arguments[index])
			faults |= FAULT_BIT(index);
		at = end ?: at + 1;
	}
	if (row->strings)
		*thread = (*thread & TRACER_FOLLOWED) | faults;
	tracer_write_staged(channel, control, row->entry_id, scratch, at);
}

static __always_inline void put_argument(void *fields, const struct tracer_syscall_row *row,
					 int index, u64 value)
{
	tracer_put(fields + row->high_offsets[index], u32, value >> 32);
	tracer_put(fields + row->low_offsets[index], u32, value);
}

static void on_entry(void *data, struct pt_regs *registers, long number)
{
	const struct tracer_syscall_probes *probes = data;
	bool is_32_bit = in_ia32_syscall();
	const struct tracer_syscall_row *row = find_row(probes, number, is_32_bit);
	struct tracer_channel *channel = probes->channel;
	/* Pairs with the release in publish(). */
	u8 kind = smp_load_acquire(&row->kind);
	struct tracer_kernel_control *control;
	struct tracer_slot slot;

	if (kind == TRACER_SYSCALL_OFF || !(control = tracer_enter(channel)))
		return;
	if (!tracer_scope_admits(channel->scope, current))
		goto out;
	if (unlikely(kind != TRACER_SYSCALL_SCALARS || is_32_bit) ||
	    !tracer_try_begin(channel, control, row->entry_id, row->size, &slot)) {
		write_entry(channel, control, row, registers, number);
		goto out;
	}
	if (row->count > 0)
		put_argument(slot.body, row, 0, registers->di);
	if (row->count > 1)
		put_argument(slot.body, row, 1, registers->si);
	if (row->count > 2) {
		put_argument(slot.body, row, 2, registers->dx);
		if (row->count > 3)
			put_argument(slot.body, row, 3, registers->r10);
		if (row->count > 4)
			put_argument(slot.body, row, 4, registers->r8);
		if (row->count > 5)
			put_argument(slot.body, row, 5, registers->r9);
	}
	tracer_commit(&slot);
out:
	tracer_leave();
}

/* By now the call has touched the pages that its entry could not read. */
static noinline void write_late_paths(const struct tracer_syscall_probes *probes,
				      struct tracer_kernel_control *control,
				      const struct tracer_syscall_row *row,
				      struct pt_regs *registers)
{
	u8 faults = *tracer_thread_byte(probes->channel->scope, current->pid);
	unsigned long arguments[TRACER_SYSCALL_ARGUMENTS];
	void *scratch = tracer_scratch();
	int index;

	syscall_get_arguments(current, registers, arguments);
	for (index = 0; index < TRACER_SYSCALL_ARGUMENTS; index++) {
		void *path, *end;

		if (!(faults & FAULT_BIT(index)) || !(row->strings & BIT(index)))
			continue;
		path = tracer_put_contexts(probes->channel, scratch);
		path = tracer_put(path, u8, index + 1);
		end = tracer_put_string(path, arguments[index], true);
		if (end != path + 1)
			tracer_write_staged(probes->channel, control, probes->path_id, scratch,
					    end);
	}
}

static noinline void write_exit(struct tracer_channel *channel,
				struct tracer_kernel_control *control,
				const struct tracer_syscall_row *row, struct pt_regs *registers,
				long result)
{
	void *scratch = tracer_scratch();
	void *at = tracer_put_contexts(channel, scratch);

	if (row->kind_when_on == TRACER_SYSCALL_UNNAMED)
		at = tracer_put(at, s64, registers->orig_ax);
	tracer_write_staged(channel, control, row->exit_id, scratch, tracer_put(at, s64, result));
}

static void on_exit(void *data, struct pt_regs *registers, long result)
{
	const struct tracer_syscall_probes *probes = data;
	const struct tracer_syscall_row *row =
		find_row(probes, registers->orig_ax, in_ia32_syscall());
	struct tracer_channel *channel = probes->channel;
	/* Pairs with the release in publish(). */
	u8 kind = smp_load_acquire(&row->kind);
	struct tracer_kernel_control *control;
	struct tracer_slot slot;

	if (kind == TRACER_SYSCALL_OFF || !(control = tracer_enter(channel)))
		return;
	if (!tracer_scope_admits(channel->scope, current))
		goto out;
	if (unlikely(kind == TRACER_SYSCALL_STRINGS) &&
	    *tracer_thread_byte(channel->scope, current->pid) & ~TRACER_FOLLOWED)
		write_late_paths(probes, control, row, registers);
	if (unlikely(kind == TRACER_SYSCALL_UNNAMED) ||
	    !tracer_try_begin(channel, control, row->exit_id, sizeof(s64), &slot)) {
		write_exit(channel, control, row, registers, result);
		goto out;
	}
	tracer_put(slot.body, s64, result);
	tracer_commit(&slot);
out:
	tracer_leave();
}

static bool is_valid(const struct tracer_syscall_row *row)
{
	int index;

	if (row->kind > TRACER_SYSCALL_UNNAMED || row->count > TRACER_SYSCALL_ARGUMENTS ||
	    row->entry_id >= TRACER_ID_LIMIT || row->exit_id >= TRACER_ID_LIMIT)
		return false;
	for (index = 0; index < row->count; index++) {
		if (row->widths[index] > sizeof(u64))
			return false;
		if (!(row->strings & BIT(index)) && row->kind != TRACER_SYSCALL_UNNAMED &&
		    max(row->low_offsets[index], row->high_offsets[index]) + sizeof(u32) >
			    row->size)
			return false;
	}
	return row->kind == TRACER_SYSCALL_STRINGS || !row->strings;
}

/* A row's layout was checked with its kind, so the only other kind that it can take is off. */
static void publish(struct tracer_syscall_probes *probes, int index,
		    struct tracer_syscall_row wanted)
{
	struct tracer_syscall_row *row = &probes->rows[index];

	if (wanted.kind == TRACER_SYSCALL_OFF) {
		WRITE_ONCE(row->kind, TRACER_SYSCALL_OFF);
		return;
	}
	if (!row->kind_when_on) {
		wanted.kind_when_on = wanted.kind;
		wanted.kind = TRACER_SYSCALL_OFF;
		*row = wanted;
	}
	smp_store_release(&row->kind, row->kind_when_on);
}

static int hook(struct tracer_syscall_probes *probes)
{
	int error;

	if (!TRACER_FITS(sys_enter, on_entry) || !TRACER_FITS(sys_exit, on_exit))
		return -EOPNOTSUPP;
	error = tracer_hook("sys_enter", on_entry, probes);
	if (error)
		return error;
	error = tracer_hook("sys_exit", on_exit, probes);
	if (error)
		tracer_unhook("sys_enter", on_entry, probes);
	probes->is_hooked = !error;
	return error;
}

static int set_rows(struct tracer_channel *channel, const struct tracer_syscall_row *rows,
		    u32 path_id)
{
	int index;

	for (index = 0; index < ROWS; index++) {
		if (!is_valid(&rows[index]))
			return -EINVAL;
	}
	if (!channel->syscalls)
		channel->syscalls = kvzalloc(sizeof(*channel->syscalls), GFP_KERNEL_ACCOUNT);
	if (!channel->syscalls)
		return -ENOMEM;
	channel->syscalls->channel = channel;
	channel->syscalls->path_id = path_id;
	for (index = 0; index < ROWS; index++)
		publish(channel->syscalls, index, rows[index]);
	return channel->syscalls->is_hooked ? 0 : hook(channel->syscalls);
}

int tracer_syscalls_set(struct tracer_channel *channel, const struct tracer_syscalls *request)
{
	struct tracer_syscall_row *rows;
	int error;

	if (!request->rows) {
		if (channel->syscalls && channel->syscalls->is_hooked) {
			tracer_unhook("sys_enter", on_entry, channel->syscalls);
			tracer_unhook("sys_exit", on_exit, channel->syscalls);
			channel->syscalls->is_hooked = false;
		}
		return 0;
	}
	if (request->path_id >= TRACER_ID_LIMIT)
		return -EINVAL;
	rows = vmemdup_user(u64_to_user_ptr(request->rows), ROWS * sizeof(*rows));
	if (IS_ERR(rows))
		return PTR_ERR(rows);
	error = set_rows(channel, rows, request->path_id);
	kvfree(rows);
	return error;
}

void tracer_syscalls_free(struct tracer_channel *channel)
{
	kvfree(channel->syscalls);
}
