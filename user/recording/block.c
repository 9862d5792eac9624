// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "recording/block.h"

#include <endian.h>
#include <zlib.h>

#define FLAG_PRIVATE 1
#define TIME_LIMIT_MS (INT64_C(1) << 48) /* past the year 10,000 */

/* As it is stored, in little-endian order. Every version begins so. */
struct header {
	char magic[BLOCK_MAGIC_BYTES];
	uint8_t version, kind;
	uint16_t flags;
	uint32_t packed_bytes, text_bytes;
	uint64_t start_ms, end_ms;
	uint32_t checksum, header_checksum;
};

_Static_assert(sizeof(struct header) == BLOCK_HEADER_BYTES, "the header has no padding");

static uint32_t checksum_of(const void *data, size_t size)
{
	return crc32(0, data, size);
}

int block_pack(struct block block, const char *text, size_t size, struct bytes *out)
{
	uLongf packed_bytes = compressBound(size);
	struct header header;
	char *room;

	if (size > BLOCK_TEXT_LIMIT_BYTES)
		return -E2BIG;
	room = bytes_reserve(out, sizeof(header) + packed_bytes);
	if (compress((Bytef *)room + sizeof(header), &packed_bytes, (const Bytef *)text, size) !=
	    Z_OK)
		return -ENOMEM;
	header = (struct header){
		.version = BLOCK_VERSION,
		.kind = block.kind,
		.flags = htole16(block.is_private ? FLAG_PRIVATE : 0),
		.packed_bytes = htole32(packed_bytes),
		.text_bytes = htole32(size),
		.start_ms = htole64(block.start_ms),
		.end_ms = htole64(block.end_ms),
		.checksum = htole32(checksum_of(room + sizeof(header), packed_bytes)),
	};
	memcpy(header.magic, BLOCK_MAGIC, sizeof(header.magic));
	header.header_checksum =
		htole32(checksum_of(&header, offsetof(struct header, header_checksum)));
	memcpy(room, &header, sizeof(header));
	out->end += sizeof(header) + packed_bytes;
	bytes_append(out, &header.header_checksum, BLOCK_TRAILER_BYTES);
	return 0;
}

bool block_read_header(const void *bytes, struct block *ret)
{
	struct header header;

	memcpy(&header, bytes, sizeof(header));
	*ret = (struct block){
		.version = header.version,
		.kind = header.kind,
		.is_private = le16toh(header.flags) & FLAG_PRIVATE,
		.packed_bytes = le32toh(header.packed_bytes),
		.text_bytes = le32toh(header.text_bytes),
		.checksum = le32toh(header.checksum),
		.start_ms = (int64_t)le64toh(header.start_ms),
		.end_ms = (int64_t)le64toh(header.end_ms),
	};
	return memcmp(header.magic, BLOCK_MAGIC, sizeof(header.magic)) == 0 &&
		le32toh(header.header_checksum) ==
		checksum_of(&header, offsetof(struct header, header_checksum)) &&
		ret->text_bytes <= BLOCK_TEXT_LIMIT_BYTES &&
		ret->packed_bytes <= compressBound(ret->text_bytes) &&
		ret->start_ms > -TIME_LIMIT_MS && ret->start_ms <= ret->end_ms &&
		ret->end_ms < TIME_LIMIT_MS;
}

char *block_unpack(const struct block *block, const void *packed)
{
	uLongf size = block->text_bytes;
	AUTO_FREE char *text = NULL;

	if (checksum_of(packed, block->packed_bytes) != block->checksum)
		return NULL;
	text = xmalloc(size + 1);
	if (uncompress((Bytef *)text, &size, packed, block->packed_bytes) != Z_OK ||
	    size != block->text_bytes)
		return NULL;
	text[size] = '\0';
	return TAKE_PTR(text);
}
