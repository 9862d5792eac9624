// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cluster/base64.h"

#include "base/util.h"

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

char *base64_encode(const char *text)
{
	size_t length = strlen(text);
	char *result = xcalloc(length / 3 + 2, 4), *out = result;

	for (size_t i = 0; i < length; i += 3) {
		uint32_t group = 0;

		for (size_t k = 0; k < 3; k++)
			group = group << 8 | (i + k < length ? (unsigned char)text[i + k] : 0);
		for (size_t k = 0; k < 4; k++)
			*out++ = (char)(i + k <= length ? digits[group >> (18 - 6 * k) & 63] : '=');
	}
	return result;
}

char *base64_decode(const char *encoded)
{
	char *result = xcalloc(strlen(encoded) + 1, 1), *out = result;
	uint32_t bits = 0, held = 0;

	for (const char *digit; *encoded && (digit = strchr(digits, *encoded)); encoded++) {
		bits = bits << 6 | (uint32_t)(digit - digits);
		held += 6;
		if (held >= 8) {
			held -= 8;
			*out++ = (char)(bits >> held);
		}
	}
	return result;
}
