// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/text.h"

#include <ctype.h>
#include <locale.h>
#include <wchar.h>

#include "base/util.h"

/* Returns the length of the character at the start of the text, or 0 if it is malformed. */
static size_t decode_utf8(const char *text, uint32_t *ret)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t point = bytes[0] & (0xffU >> (length + 1));

	if (bytes[0] < 0x80) {
		*ret = bytes[0];
		return 1;
	}
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (bytes[i] & 0x3f);
	}
	if (point < smallest[length] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
		return 0;
	*ret = point;
	return length;
}

static bool steers_terminal(uint32_t point)
{
	return point < 0x20 || (point >= 0x7f && point <= 0x9f) ||
		(point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

/* Nearly every cell of a table is all printable ASCII, which needs no decoding. */
static size_t plain_length(const char *text)
{
	size_t length = 0;

	while (text[length] >= ' ' && text[length] <= '~')
		length++;
	return length;
}

char *text_printable(const char *text)
{
	char *result, *end;

	if (!text[plain_length(text)])
		return xstrdup(text);
	result = end = xcalloc(strlen(text) + 1, strlen("\\xff"));
	while (*text) {
		uint32_t point;
		size_t length = decode_utf8(text, &point);

		if (length && !steers_terminal(point)) {
			end = mempcpy(end, text, length);
			text += length;
		} else {
			end += sprintf(end, "\\x%02x", (unsigned char)*text++);
		}
	}
	return result;
}

char *text_valid_utf8(const char *text)
{
	static const char replacement[] = "\xef\xbf\xbd";
	char *result = xcalloc(strlen(text) + 1, strlen(replacement));
	char *end = result;

	while (*text) {
		uint32_t point;
		size_t length = decode_utf8(text, &point);

		end = length ? mempcpy(end, text, length) : stpcpy(end, replacement);
		text += length ?: 1;
	}
	return result;
}

void text_use_locale(void)
{
	static bool loaded;

	if (!loaded)
		setlocale(LC_CTYPE, "");
	loaded = true;
}

/* Moves past one character and returns its width. One that the locale lacks counts as one. */
static size_t take_character(const char **text)
{
	uint32_t point = '?';
	int width;

	*text += decode_utf8(*text, &point) ?: 1;
	if (point < 0x80)
		return 1;
	text_use_locale();
	width = wcwidth((wchar_t)point);
	return width < 0 ? 1 : width;
}

size_t text_width(const char *printable)
{
	size_t width = plain_length(printable);

	for (printable += width; *printable;)
		width += take_character(&printable);
	return width;
}

size_t text_bytes_fitting(const char *printable, size_t columns)
{
	const char *end = printable, *next = printable;

	for (size_t width = 0; *next; end = next) {
		width += take_character(&next);
		if (width > columns)
			break;
	}
	return end - printable;
}

size_t text_distance(const char *a, const char *b)
{
	size_t length = strlen(b);
	AUTO_FREE size_t *row = xcalloc(length + 1, sizeof(*row));

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			bool differ =
				tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]);
			size_t best = MIN(diagonal + differ, MIN(row[j], row[j - 1]) + 1);

			diagonal = row[j];
			row[j] = best;
		}
	}
	return row[length];
}
