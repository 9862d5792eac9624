// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/table.h"

#include <stdarg.h>
#include <sys/ioctl.h>

#include "base/text.h"

#define GAP 2
#define ELLIPSIS "..."

static size_t column_count(const struct table *table)
{
	size_t count = 1;

	while (table->columns[count].title)
		count++;
	return count;
}

static const char *cell_text(const struct table *table, size_t index)
{
	return bytes_front(&table->text) + table->cells[index];
}

void table_free(struct table *table)
{
	bytes_clear(&table->text);
	free(table->cells);
}

void table_add_text(struct table *table, const char *text)
{
	size_t max_width = table->columns[table->cell_count % column_count(table)].max_width;
	AUTO_FREE char *cell = text_printable(text ?: "-");

	if (max_width && text_width(cell) > max_width) {
		int kept = (int)text_bytes_fitting(cell, max_width - strlen(ELLIPSIS));
		AUTO_FREE char *whole = cell;

		cell = xasprintf("%.*s" ELLIPSIS, kept, whole);
	}
	ARRAY_APPEND(table->cells, table->cell_count, bytes_size(&table->text));
	bytes_append(&table->text, cell, strlen(cell) + 1);
}

void table_add(struct table *table, const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list values;

	va_start(values, format);
	text = xvasprintf(format, values);
	va_end(values);
	table_add_text(table, text);
}

size_t table_line_count(const struct table *table)
{
	return 1 + table->cell_count / column_count(table);
}

/* Returns the room that this gained. */
static size_t drop_sparest_column(struct table *table)
{
	size_t chosen = 0, gained = 0;
	unsigned spare = 0;

	for (size_t c = 0; table->columns[c].title; c++) {
		if (table->widths[c] && table->columns[c].spare > spare) {
			spare = table->columns[c].spare;
			chosen = c;
		}
	}
	if (spare) {
		gained = table->widths[chosen] + GAP;
		table->widths[chosen] = 0;
	}
	return gained;
}

static bool is_unused(const struct table *table, size_t column)
{
	for (size_t i = column; i < table->cell_count; i += column_count(table))
		if (!streq(cell_text(table, i), "-"))
			return false;
	return true;
}

void table_fit(struct table *table, size_t width)
{
	size_t columns = column_count(table), total = 0, gained;

	for (size_t c = 0; c < columns; c++) {
		table->widths[c] = 0;
		if (table->columns[c].optional && is_unused(table, c))
			continue;
		table->widths[c] = MAX(text_width(table->columns[c].title), 1);
		for (size_t i = c; i < table->cell_count; i += columns) {
			size_t cell_width = text_width(cell_text(table, i));

			table->widths[c] = MAX(table->widths[c], cell_width);
		}
		total += table->widths[c] + (c ? GAP : 0);
	}
	while (total > width && (gained = drop_sparest_column(table)))
		total = subtract_or_zero(total, gained);
}

static const char *cell_at(const struct table *table, size_t line, size_t column)
{
	if (line == 0)
		return table->columns[column].title;
	return cell_text(table, (line - 1) * column_count(table) + column);
}

char *table_line(const struct table *table, size_t line)
{
	size_t size = 1, length = 0, spaces = 0;
	char *text;

	for (size_t c = 0; table->columns[c].title; c++)
		size += strlen(cell_at(table, line, c)) + table->widths[c] + GAP;
	text = xcalloc(size, 1);

	/* Spaces are written only before a cell, so that no line ends in them. */
	for (size_t c = 0; table->columns[c].title; c++) {
		const char *cell = cell_at(table, line, c);
		size_t padding = subtract_or_zero(table->widths[c], text_width(cell));
		size_t before = table->columns[c].right ? padding : 0;

		if (!table->widths[c])
			continue;
		spaces += before;
		if (*cell) {
			memset(text + length, ' ', spaces);
			length = stpcpy(text + length + spaces, cell) - text;
			spaces = 0;
		}
		spaces += padding - before + GAP;
	}
	return text;
}

size_t terminal_width(FILE *out)
{
	struct winsize window = {};

	ioctl(fileno(out), TIOCGWINSZ, &window);
	return window.ws_col;
}

void table_print(struct table *table, FILE *out)
{
	table_fit(table, terminal_width(out) ?: SIZE_MAX);
	for (size_t line = 0; line < table_line_count(table); line++) {
		AUTO_FREE char *text = table_line(table, line);

		fprintf(out, "%s\n", text);
	}
}
