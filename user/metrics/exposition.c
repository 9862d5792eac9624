// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "metrics/exposition.h"

#include <sys/socket.h>

#include "base/client.h"
#include "base/text.h"
#include "metrics/families.h"

#define PATIENCE_SECONDS 5 /* Prometheus gives up after 10 */

struct writer {
	FILE *out;
	const json_t *node_gpus;
	const struct family_group *group;
	const struct family *family;
	bool headed;
};

static void print_label(FILE *out, char separator, const char *name, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);

	fprintf(out, "%c%s=\"", separator, name);
	for (const char *c = printable; *c; c++) {
		if (*c == '\\' || *c == '"')
			fputc('\\', out);
		fputc(*c, out);
	}
	fputc('"', out);
}

static void print_labels(const struct writer *writer, const json_t *record, const char *key)
{
	char separator = '{';

	for (const char *const *pair = writer->group->labels; pair && *pair; pair += 2) {
		const json_t *value = json_at(record, pair[1]);
		char number[24] = "";

		if (json_is_integer(value))
			snprintf(number, sizeof(number), "%lld", json_integer_value(value));
		print_label(writer->out, separator, pair[0], json_string_value(value) ?: number);
		separator = ',';
	}
	if (key)
		print_label(writer->out, separator, writer->family->each, key);
	if (key || separator == ',')
		fputc('}', writer->out);
}

static void print_sample(struct writer *writer, const json_t *record, const char *key, double value)
{
	const struct family *family = writer->family;

	if (!writer->headed)
		fprintf(writer->out, "# HELP ballast_%s %s.\n# TYPE ballast_%s %s\n", family->name,
			family->help, family->name, family->type == COUNTER ? "counter" : "gauge");
	writer->headed = true;
	fprintf(writer->out, "ballast_%s", family->name);
	print_labels(writer, record, key);
	fprintf(writer->out, " %.15g\n", value * (family->scale ?: 1));
}

static void print_record(struct writer *writer, const json_t *record)
{
	const struct family *family = writer->family;
	json_t *value = json_at(record, family->field), *member;
	const char *key;

	if (writer->group->needs_gpus &&
	    !json_array_size(json_object_get(record, "gpus") ?: writer->node_gpus))
		return;
	if (family->type == INFO && json_is_object(value))
		print_sample(writer, record, NULL, 1);
	else if (family->type == LENGTH && json_is_array(value))
		print_sample(writer, record, NULL, (double)json_array_size(value));
	else if (json_is_boolean(value))
		print_sample(writer, record, NULL, json_is_true(value));
	else if (json_is_number(value))
		print_sample(writer, record, NULL, json_number_value(value));
	else if (family->each)
		json_object_foreach(value, key, member)
			print_sample(writer, record, key, json_number_value(member));
}

/* `answers` is as in metrics/families.h. */
static char *metrics_format(const json_t *answers)
{
	char *text = NULL;
	size_t size, i;
	FILE *out = text_stream(&text, &size);

	for (const struct family_group *group = family_groups; group->records; group++) {
		const json_t *records = json_at(answers, group->records), *record;

		for (const struct family *family = group->families; family->name; family++) {
			struct writer writer = { out, json_object_get(answers, "gpus"), group,
						 family, false };

			if (json_is_object(records))
				print_record(&writer, records);
			json_array_foreach(records, i, record)
				print_record(&writer, record);
		}
	}
	fclose(out);
	return text;
}

static int ask(struct client *client, const char *op, json_t *answers, struct error *error)
{
	AUTO_JSON json_t *request = request_new(op);
	json_t *result = NULL;
	int r = client_call(client, request, &result, error);

	json_object_set_new(answers, op, result);
	return r == -ETIMEDOUT ?
		error_set(error, r, "the agent has not answered in %d seconds", PATIENCE_SECONDS) :
		r;
}

/* Status has the GPUs too, but not their processes. Of those, only the strays are counted. */
static int ask_for_gpus(struct client *client, bool with_jobs, json_t *answers, struct error *error)
{
	int r = json_array_size(json_at(answers, "status.gpus")) ?
		ask(client, "gpus", answers, error) :
		0;
	json_t *gpu, *process;
	size_t i, j;

	json_array_foreach(json_object_get(answers, "gpus"), i, gpu) {
		const json_t *processes = json_object_get(gpu, "processes");
		json_t *strays = json_is_array(processes) ? json_array() : json_null();

		json_array_foreach(processes, j, process)
			if (json_get_bool(process, "stray"))
				json_array_append(strays, process);
		json_object_set_new(gpu, "strays", strays);
		if (!with_jobs)
			json_object_del(gpu, "job");
	}
	return r;
}

static int ask_all(bool with_jobs, json_t *answers, struct error *error)
{
	const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	int r = client_connect(&client, error);

	if (r < 0)
		return r;
	setsockopt(client.fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	r = ask(&client, "status", answers, error) ?: ask(&client, "totals", answers, error);
	if (r < 0)
		return r;
	if (!json_is_false(json_at(answers, "status.private_data"))) {
		json_object_del(json_object_get(answers, "totals"), "users");
		json_object_del(json_at(answers, "status.logins"), "users");
		with_jobs = false;
	}
	r = ask_for_gpus(&client, with_jobs, answers, error);
	return r == 0 && with_jobs ? ask(&client, "jobs", answers, error) : r;
}

int metrics_collect(bool with_jobs, char **ret, struct error *error)
{
	AUTO_JSON json_t *answers = json_object();
	int r = ask_all(with_jobs, answers, error);

	if (r < 0)
		json_object_clear(answers);
	json_put_bool(answers, "up", r == 0);
	*ret = metrics_format(answers);
	return r;
}
