// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/payload.h"

#include "base/json.h"
#include "base/units.h"

static const struct {
	const char *key;
	size_t offset;
} texts[] = {
	{ "script", offsetof(struct payload, script) },
	{ "directory", offsetof(struct payload, directory) },
	{ "output", offsetof(struct payload, output) },
	{ "error_output", offsetof(struct payload, error_output) },
	{ "input", offsetof(struct payload, input) },
	{ "affinity", offsetof(struct payload, affinity) },
	{ "submit_directory", offsetof(struct payload, submit_directory) },
}, numbers[] = {
	{ "slurm_tasks", offsetof(struct payload, slurm.tasks) },
	{ "slurm_tasks_per_node", offsetof(struct payload, slurm.tasks_per_node) },
	{ "slurm_cpus_per_task", offsetof(struct payload, slurm.cpus_per_task) },
	{ "slurm_cpus", offsetof(struct payload, slurm.cpus) },
	{ "slurm_mem_per_cpu_bytes", offsetof(struct payload, slurm.mem_per_cpu_bytes) },
};

static uint64_t *number_in(const struct payload *payload, size_t index)
{
	return (uint64_t *)((char *)payload + numbers[index].offset);
}

static char **text_in(const struct payload *payload, size_t index)
{
	return (char **)((char *)payload + texts[index].offset);
}

/* Each byte becomes the character with its number, since JSON takes only UTF-8. */
static json_t *encode_bytes(const char *bytes)
{
	AUTO_FREE char *text = NULL;
	char *out;

	if (!bytes)
		return json_null();
	out = text = xmalloc(2 * strlen(bytes) + 1);
	for (const unsigned char *byte = (const unsigned char *)bytes; *byte; byte++) {
		if (*byte >= 0x80)
			*out++ = (char)(0xc0 | *byte >> 6);
		*out++ = (char)(*byte & (*byte >= 0x80 ? 0xbf : 0xff));
	}
	return json_stringn(text, out - text);
}

static char *decode_bytes(const json_t *string)
{
	const unsigned char *in = (const unsigned char *)json_string_value(string);
	char *bytes, *out;

	if (!in)
		return NULL;
	out = bytes = xcalloc(json_string_length(string) + 1, 1);
	for (; *in; in += *in >= 0x80 && in[1] ? 2 : 1)
		*out++ = (char)(*in >= 0x80 ? in[0] << 6 | (in[1] & 0x3f) : *in);
	return bytes;
}

static json_t *encode_list(char *const *list)
{
	json_t *array = json_array();

	for (; list && *list; list++)
		json_array_append_new(array, encode_bytes(*list));
	return array;
}

static char **decode_list(const json_t *array)
{
	char **list = xcalloc(json_array_size(array) + 1, sizeof(*list));

	for (size_t i = 0; i < json_array_size(array); i++)
		list[i] = decode_bytes(json_array_get(array, i)) ?: xstrdup("");
	return list;
}

static size_t list_bytes(char *const *list)
{
	size_t bytes = 0;

	for (; list && *list; list++)
		bytes += strlen(*list) + 1;
	return bytes;
}

static int check_size(const char *what, size_t bytes, size_t limit_bytes, struct error *error)
{
	if (bytes > limit_bytes)
		return error_set(error, -E2BIG, "the %s takes %s, and the limit is %s", what,
				 format_size(bytes).text, format_size(limit_bytes).text);
	return 0;
}

int payload_encode(const struct payload *payload, char **ret, struct error *error)
{
	AUTO_JSON json_t *object = NULL;
	int r = check_size("script", strlen(payload->script ?: ""), SCRIPT_LIMIT_BYTES, error) ?:
		check_size("environment", list_bytes(payload->environment), ENVIRONMENT_LIMIT_BYTES, error) ?:
		check_size("command", list_bytes(payload->command), COMMAND_LIMIT_BYTES, error);

	if (r < 0)
		return r;
	object = json_pack("{s:i, s:o, s:o, s:I, s:b}", "version", PAYLOAD_VERSION, "command",
			   encode_list(payload->command), "environment",
			   encode_list(payload->environment), "umask", (json_int_t)payload->umask,
			   "append", payload->append);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		json_object_set_new(object, texts[i].key, encode_bytes(*text_in(payload, i)));
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (*number_in(payload, i))
			json_put_u64(object, numbers[i].key, *number_in(payload, i));
	*ret = json_line(object);
	return 0;
}

int payload_decode(const char *text, struct payload *ret, struct error *error)
{
	AUTO_JSON json_t *object = json_loads(text, 0, NULL);

	*ret = (struct payload){ .command = decode_list(json_object_get(object, "command")),
				 .environment = decode_list(json_object_get(object, "environment")),
				 .umask = json_get_u64(object, "umask"),
				 .append = json_get_bool(object, "append") };
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		*text_in(ret, i) = decode_bytes(json_object_get(object, texts[i].key));
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		*number_in(ret, i) = MAX(json_get_int(object, numbers[i].key), 0);
	if (json_get_int(object, "version") != PAYLOAD_VERSION)
		return error_set(error, -EBADMSG, "it is not a payload of version %d",
				 PAYLOAD_VERSION);
	if (!ret->command[0] || !ret->directory || !ret->output || ret->umask > 0777)
		return error_set(error, -EBADMSG,
				 "it lacks its command, directory, output or umask");
	return 0;
}

static void free_list(char **list)
{
	for (char **item = list; item && *item; item++)
		free(*item);
	free(list);
}

void payload_clear(struct payload *payload)
{
	free_list(payload->command);
	free_list(payload->environment);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		free(*text_in(payload, i));
	*payload = (struct payload){};
}
