// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include <linux/cpuhotplug.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "ring_memory.h"

/* These do not let a large request end in the OOM killer. */
#define ALLOCATION (GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

static int hotplug_state;

/* NULL if the CPU has never been online. */
static struct page *page_at(struct tracer_ring_memory *memory, unsigned int cpu, size_t offset)
{
	void *others = READ_ONCE(*per_cpu_ptr(memory->other_pages, cpu));

	if (!offset)
		return vmalloc_to_page(memory->first_pages + cpu * PAGE_SIZE);
	return others ? vmalloc_to_page(others + offset - PAGE_SIZE) : NULL;
}

/* If this fails, the CPU stays offline, since its probes would have nowhere to write. */
static int provide_ring(unsigned int cpu, struct hlist_node *node)
{
	struct tracer_ring_memory *memory = hlist_entry(node, struct tracer_ring_memory, hotplug);
	void **others = per_cpu_ptr(memory->other_pages, cpu);
	void **ring = per_cpu_ptr(memory->controls, cpu);
	size_t count = memory->stride >> PAGE_SHIFT;
	struct page **pages;
	size_t index;

	if (*ring)
		return 0;
	if (!*others)
		WRITE_ONCE(*others, __vmalloc(memory->stride - PAGE_SIZE, ALLOCATION));
	pages = *others ? kvmalloc_array(count, sizeof(*pages), GFP_KERNEL) : NULL;
	if (!pages)
		return -ENOMEM;
	for (index = 0; index < count; index++)
		pages[index] = page_at(memory, cpu, index << PAGE_SHIFT);
	*ring = vmap(pages, count, VM_MAP, PAGE_KERNEL);
	kvfree(pages);
	return *ring ? 0 : -ENOMEM;
}

int tracer_ring_memory_start(void)
{
	hotplug_state =
		cpuhp_setup_state_multi(CPUHP_BP_PREPARE_DYN, "tracer:rings", provide_ring, NULL);
	return min(hotplug_state, 0);
}

void tracer_ring_memory_stop(void)
{
	cpuhp_remove_multi_state(hotplug_state);
}

int tracer_ring_memory_init(struct tracer_ring_memory *memory, size_t stride)
{
	int error;

	memory->stride = stride;
	if (stride * num_online_cpus() >> PAGE_SHIFT > si_mem_available() / 2)
		return -ENOMEM;
	memory->controls = alloc_percpu(void *);
	memory->other_pages = alloc_percpu(void *);
	memory->first_pages = __vmalloc(nr_cpu_ids * PAGE_SIZE, ALLOCATION);
	if (!memory->controls || !memory->other_pages || !memory->first_pages)
		return -ENOMEM;
	error = cpuhp_state_add_instance(hotplug_state, &memory->hotplug);
	memory->follows_hotplug = !error;
	return error;
}

void tracer_ring_memory_destroy(struct tracer_ring_memory *memory)
{
	unsigned int cpu;

	if (memory->follows_hotplug)
		cpuhp_state_remove_instance_nocalls(hotplug_state, &memory->hotplug);
	for_each_possible_cpu(cpu) {
		if (!memory->controls || !memory->other_pages)
			break;
		vunmap(*per_cpu_ptr(memory->controls, cpu));
		vfree(*per_cpu_ptr(memory->other_pages, cpu));
	}
	vfree(memory->first_pages);
	free_percpu(memory->other_pages);
	free_percpu(memory->controls);
}

static vm_fault_t on_fault(struct vm_fault *fault)
{
	struct tracer_ring_memory *memory = fault->vma->vm_private_data;
	size_t count = memory->stride >> PAGE_SHIFT;
	size_t cpu = fault->pgoff / count;

	if (cpu >= nr_cpu_ids || !cpu_possible(cpu))
		return VM_FAULT_SIGBUS;
	fault->page = page_at(memory, cpu, fault->pgoff % count << PAGE_SHIFT);
	if (!fault->page)
		return VM_FAULT_SIGBUS;
	get_page(fault->page);
	return 0;
}

static const struct vm_operations_struct operations = { .fault = on_fault };

int tracer_ring_memory_map(struct tracer_ring_memory *memory, struct vm_area_struct *area)
{
	if (area->vm_pgoff || area->vm_end - area->vm_start > memory->stride * nr_cpu_ids ||
	    !(area->vm_flags & VM_SHARED))
		return -EINVAL;
	area->vm_private_data = memory;
	area->vm_ops = &operations;
	return 0;
}
