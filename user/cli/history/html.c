// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/history/html.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"

/* A plot is drawn in percent, and stretched to fit; its labels are HTML, and keep their size. */
static const char head[] =
	"<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
	"<meta name=viewport content='width=device-width, initial-scale=1'>\n"
	"<meta http-equiv=Content-Security-Policy "
	"content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
	"<style>\n"
	":root { color-scheme: light dark; --ink: #1b2430; --soft: #596575; --line: #dce1e8;\n"
	"  --paper: #fff; --first: #2f6fd0; --second: #b9cfee; --request: #b8440e }\n"
	"@media (prefers-color-scheme: dark) { :root { --ink: #e6eaf0; --soft: #9aa6b6;\n"
	"  --line: #333c49; --paper: #14181f; --first: #5b9bf5; --second: #2f486b;\n"
	"  --request: #ff9c66 } }\n"
	"body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: "
	"var(--paper);\n"
	"  max-width: 56rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }\n"
	"h1 { font-size: 1.6rem; margin: 0 } h2 { font-size: 1.05rem; margin: 1.8rem 0 .3rem }\n"
	"p { margin: .2rem 0; color: var(--soft) } code { font-size: 1.25rem; color: var(--ink) }\n"
	"table { border-collapse: collapse; width: 100%; margin-top: .8rem }\n"
	"th, td { text-align: left; vertical-align: top; padding: .35rem .8rem .35rem 0;\n"
	"  border-top: 1px solid var(--line) }\n"
	"th { color: var(--soft); font-weight: 500; white-space: nowrap }\n"
	".bar { float: right; width: 25%; height: .6rem; margin: .45rem 0 0 1rem;\n"
	"  background: var(--line) }\n"
	".bar div { height: 100%; background: var(--first) }\n"
	".key { white-space: nowrap; margin-right: 1rem; display: inline-block }\n"
	".key::before { content: ''; display: inline-block; width: .9rem; height: .6rem;\n"
	"  margin-right: .35rem; background: var(--first) }\n"
	".key.c1::before { background: var(--second) }\n"
	".key.request::before { height: .2rem; background: none;\n"
	"  border-top: 2px dashed var(--request) }\n"
	"figure { display: grid; grid-template: 10rem auto / 3.6rem 1fr; margin: .9rem 0 0;\n"
	"  font-size: .8rem; color: var(--soft); break-inside: avoid }\n"
	".x, .y { display: flex; justify-content: space-between } .x { grid-column: 2 }\n"
	".x span { flex: 2; text-align: center } .x :first-child { flex: 1; text-align: left }\n"
	".x :last-child { flex: 1; text-align: right }\n"
	".y { flex-direction: column; text-align: right; margin: -.6rem .5rem -.6rem 0 }\n"
	"svg { width: 100%; height: 100%; overflow: visible }\n"
	"svg * { vector-effect: non-scaling-stroke }\n"
	"path.c0 { fill: var(--first) } path.c1 { fill: var(--second) }\n"
	"path.grid { stroke: var(--line) }\n"
	"path.request { stroke: var(--request); stroke-width: 2; stroke-dasharray: 6 4 }\n"
	"rect { fill: var(--ink); opacity: 0 } rect:hover { opacity: .15 }\n"
	"</style>\n";

void html_text(FILE *out, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);

	for (const char *c = printable; *c; c++) {
		if (strchr("<>&\"'", *c))
			fprintf(out, "&#%d;", *c);
		else
			fputc(*c, out);
	}
}

void html_element(FILE *out, const char *tag, const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list values;

	va_start(values, format);
	text = xvasprintf(format, values);
	va_end(values);
	fprintf(out, "<%s>", tag);
	html_text(out, text);
	fprintf(out, "</%.*s>\n", (int)strcspn(tag, " "), tag);
}

void html_begin(FILE *out, const char *title, const char *more_style)
{
	fputs(head, out);
	fputs(more_style, out);
	html_element(out, "title", "%s", title);
	html_element(out, "h1", "%s", title);
}

/* One slip, as in --html n*.db, would cost a node's history. */
static bool is_database(const char *path)
{
	static const char mark[] = "SQLite format 3";
	struct stat status;
	AUTO_CLOSE int fd = stat(path, &status) == 0 && S_ISREG(status.st_mode) ?
		open(path, O_RDONLY | O_CLOEXEC) :
		-1;
	char start[sizeof(mark)];

	return fd >= 0 && pread(fd, start, sizeof(start), 0) == sizeof(start) &&
		memcmp(start, mark, sizeof(mark)) == 0;
}

int html_save(const char *path, void (*write_page)(const void *subject, FILE *out),
	      const void *subject)
{
	FILE *file;
	bool failed;

	if (is_database(path)) {
		log_error("cannot write %s: it is a database; give the page another name", path);
		return EXIT_FAILURE;
	}
	file = fopen(path, "we");
	failed = !file;
	if (file) {
		write_page(subject, file);
		failed = ferror(file);
		failed |= fclose(file) != 0;
	}
	if (failed)
		log_errno(-errno, "cannot write %s", path);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
