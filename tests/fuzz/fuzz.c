// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "fuzz/fuzz.h"
#include "config/hostlist.h"
#include "config/lexer.h"

#include "agent/node/parts.h"
#include "base/json.h"
#include "support/testing.h"

#define NAMES_TRIED 2000
#define LINES_SHOWN 20
#define FILE_SEPARATOR "\n%%\n"

const char *fuzz_scratch;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void fuzz_fail(const char *file, int line, const char *property)
{
	dprintf(STDERR_FILENO, "%s%s:%d: this does not hold: %s\n", trace_text(LINES_SHOWN), file,
		line, property);
	abort();
}

bool fuzz_accepted(int r, const struct error *error)
{
	check(r <= 0 && r > -4096);
	check(r == 0 || error->text[0]);
	return r == 0;
}

static void write_with_crlf(const char *name, const char *contents, size_t size)
{
	static const char bom[] = "\xef\xbb\xbf";
	AUTO_FREE char *saved = xcalloc(sizeof(bom) + 2 * size, 1);
	char *end = stpcpy(saved, skip_prefix(contents, bom) ? "" : bom);

	for (size_t i = 0; i < size; i++) {
		if (contents[i] == '\n' && (i == 0 || contents[i - 1] != '\r'))
			*end++ = '\r';
		*end++ = contents[i];
	}
	write_bytes(name, saved, end - saved);
}

static void write_parts(const char *text, size_t size, typeof(write_bytes) *write_part)
{
	const char *end = text + size;

	for (char name[] = "a"; *name <= 'c'; ++*name) {
		const char *cut = memmem(text, end - text, FILE_SEPARATOR, strlen(FILE_SEPARATOR));

		write_part(name, text, (cut ?: end) - text);
		text = cut ? cut + strlen(FILE_SEPARATOR) : end;
	}
}

void fuzz_write_files(const char *text, size_t size)
{
	write_parts(text, size, write_bytes);
}

void fuzz_write_files_with_crlf(const char *text, size_t size)
{
	write_parts(text, size, write_with_crlf);
}

static int find_long_lists(struct config_line *line, void *is_huge, struct error *error)
{
	uint64_t count;

	for (size_t i = 0; i < line->pair_count; i++)
		if (hostlist_count(line->pairs[i].value, &count, error) == 0 && count > NAMES_TRIED)
			*(bool *)is_huge = true;
	return 0;
}

bool fuzz_files_are_huge(void)
{
	bool is_huge = false;
	struct error error;

	for (char name[] = "a"; *name <= 'c'; ++*name)
		config_read(name, MIB, find_long_lists, &is_huge, &error);
	return is_huge;
}

bool fuzz_names_a_file(const struct error *error)
{
	return strchr("abc", error->text[0]) && strchr(": ", error->text[1]);
}

static void remove_scratch(int status, void *path)
{
	scratch_teardown(&path);
}

static void node_failed(const char *message)
{
	fuzz_fail("the simulated node", 0, message);
}

static void boot_node(void)
{
	boot(.cpus = 4, .memory_mib = 8192, .swap_mib = 4096, .acpi_meter = true);
}

static void set_up(void)
{
	AUTO_FREE char *start = getcwd(NULL, 0);
	void *scratch;

	check(scratch_setup(&scratch) == 0 && chdir(start) == 0);
	fuzz_scratch = scratch;
	on_exit(remove_scratch, scratch);
	json_object_seed(1);
	sim_failure_handler = node_failed;
	boot_node();
	if (fuzz_setup)
		fuzz_setup();
	sim_remove();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static bool ready;
	AUTO_FREE char *text = xcalloc(size + 1, 1);

	if (!ready)
		set_up();
	ready = true;
	memcpy(text, data, size);
	boot_node();
	fuzz_one(text, size);
	sim_remove();
	return 0;
}
