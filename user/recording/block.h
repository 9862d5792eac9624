/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The unit of the recording's files: each is checked and read by itself.
 * See docs/internals/formats.md. */

#include "base/bytes.h"

#define BLOCK_VERSION 1
#define BLOCK_MAGIC \
	"\x89"      \
	"BLR"
#define BLOCK_MAGIC_BYTES 4
#define BLOCK_HEADER_BYTES 40
#define BLOCK_TRAILER_BYTES 4 /* they repeat the header's last, so one that is cut short shows */
#define BLOCK_TEXT_LIMIT_BYTES (64 * MIB)
#define RECORDING_FILE_PATTERN "*.rec"

enum block_kind {
	BLOCK_FRAME = 1, /* one JSON object: the node over one interval */
	BLOCK_EVENTS = 2, /* JSON lines */
};

struct block {
	uint8_t version, kind;
	bool is_private; /* PrivateData was on */
	uint32_t packed_bytes, text_bytes, checksum;
	int64_t start_ms, end_ms; /* real time: of the interval, or the least and most of events */
};

static inline int64_t block_bytes(const struct block *block)
{
	return BLOCK_HEADER_BYTES + (int64_t)block->packed_bytes + BLOCK_TRAILER_BYTES;
}

/* Appends a whole block. Of `block` it takes the kind, the flag and the times. */
int block_pack(struct block block, const char *text, size_t size, struct bytes *out);

/* Whether those BLOCK_HEADER_BYTES are a sound header, of whatever version. */
bool block_read_header(const void *header, struct block *ret);

/* The text, with a NUL, which the caller frees. NULL if it is damaged. */
char *block_unpack(const struct block *block, const void *packed);
