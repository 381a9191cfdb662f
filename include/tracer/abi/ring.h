/* SPDX-License-Identifier: MIT */
/*
 * The memory that applications share with the consumer: one file for a channel and a user, holding
 * two rings a possible CPU. Ring 2*cpu is written with restartable sequences and ring 2*cpu + 1
 * with atomic instructions. docs/ring.md explains both.
 *
 *   0        tracer_ring_header
 *   4096     tracer_ring_control of ring 0, 1, ...
 *   ...      data of ring 0, 1, ..., each at a multiple of 64 KiB
 *
 * A position counts bytes since the ring began; its offset in the data is that modulo the ring's
 * size. Any process of the user can overwrite any of this, so nobody believes what it loads here.
 */
#ifndef TRACER_ABI_RING_H
#define TRACER_ABI_RING_H

#include "record.h"
#include "types.h"

#define TRACER_RING_MAGIC 0x676e697263617274ULL /* "tracring" */
#define TRACER_RING_VERSION 1
#define TRACER_RING_CONTROL_OFFSET 4096
#define TRACER_RING_ALIGNMENT 65536
#define TRACER_SUBBUFFER_OVERHEAD                                \
  64 /* an event is at least this much smaller than a sub-buffer \
      */

struct tracer_ring_geometry {
  uint32_t cpu_count;
  uint32_t subbuffer_count; /* a power of two */
  uint32_t subbuffer_size;  /* a power of two */
  uint32_t overwrite;
};

struct tracer_ring_header {
  /* The session daemon writes these once. Those who map the ring are told them in a message. */
  uint64_t magic;
  uint64_t version;
  struct tracer_ring_geometry geometry;

  uint32_t active; /* the daemons write; while 0 nothing is recorded */

  /* A futex. The consumer sets it to 1 before it sleeps; whoever wakes it clears it. */
  uint32_t consumer_sleeps __attribute__((aligned(128)));
  uint32_t blocked_writers; /* writers write; those that wait for room, or died waiting */
};

struct tracer_ring_control {
  /* Writers write these. */
  uint64_t head;         /* rseq: the position after the last record; atomic: the next claim */
  uint64_t time_floor;   /* rseq: at most the last record's time */
  uint64_t time_ceiling; /* rseq: at least the last record's time */
  uint64_t lost;         /* events that were dropped */
  uint64_t oversized;    /* those of them that were too large */

  /* The consumer writes this: the position below which it has read everything. */
  uint64_t tail __attribute__((aligned(128)));
};

/* Begins each sub-buffer of an rseq ring. The record after it has an extended header. */
struct tracer_subbuffer_header {
  uint64_t position;
  uint64_t lost; /* tracer_ring_control.lost at that moment */
};

/* A claim on an atomic ring: a position, in units of 8 bytes, above a count of records. */
#define TRACER_CLAIM_COUNT_BITS 24

/* Precedes each record of an atomic ring. Frames are padded to 8 bytes and may wrap around. */
struct tracer_frame {
  uint64_t seal; /* stored last: a checksum of the rest, above 32 bits of the record's size */
  uint64_t claim;
  uint64_t lost; /* tracer_ring_control.lost at that moment */
};

#endif
