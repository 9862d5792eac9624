// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "measure/container_names.h"

#include "base/file.h"
#include "base/log.h"
#include "base/units.h"

#define FILE_LIMIT_BYTES (8 * MIB) /* Podman's list of 15,000 containers */
#define LABEL_LIMIT_BYTES 256
#define LABELS_LIMIT 32

#define DOCKER_SETTINGS "/etc/docker/daemon.json"
#define DOCKER_ROOT "/var/lib/docker"
#define CRIO_CONTAINERS "/run/containers/storage"
#define CONTAINERD_TASKS "containerd/io.containerd.runtime.v2.task"
#define POD_LOGS "/var/log/pods"
#define SANDBOX "sandbox"
#define BOM "\xef\xbb\xbf"

static char *copy_of(const char *text)
{
	return text && *text ? xstrdup(text) : NULL;
}

struct name_sources name_sources_copy(const struct container_rules *rules)
{
	return (struct name_sources){ copy_of(rules->docker_root), copy_of(rules->podman_root),
				      copy_of(rules->labels) };
}

void name_sources_clear(struct name_sources *sources)
{
	free(sources->docker_root);
	free(sources->podman_root);
	free(sources->labels);
}

static bool is_roots_alone(const char *path, mode_t type)
{
	struct stat status;

	return host.files->stat(path, &status) == 0 && (status.st_mode & S_IFMT) == type &&
		status.st_uid == 0 && !(status.st_mode & S_IWOTH) &&
		(status.st_gid == 0 || !(status.st_mode & S_IWGRP));
}

/* Whoever can write the directory could swap the file between the check and the read. */
static PRINTF_LIKE(1) json_t *read_json(const char *format, ...)
{
	AUTO_FREE char *path = format_arguments(format), *text = NULL;
	AUTO_FREE char *directory = xasprintf("%.*s/", (int)(strrchr(path, '/') - path), path);
	const char *start;
	size_t size = 0;

	if (!is_roots_alone(directory, S_IFDIR) || !is_roots_alone(path, S_IFREG))
		return NULL;
	if (file_read(path, FILE_LIMIT_BYTES, &text, &size) == -EFBIG)
		log_warning("%s is not read: it is larger than the limit of %s", path,
			    format_size(FILE_LIMIT_BYTES).text);
	if (!text)
		return NULL;
	start = skip_prefix(text, BOM) ?: text; /* daemon.json is written by hand */
	return json_loadb(start, size - (start - text), JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL,
			  NULL);
}

/* The first value stands, so that a container's own label cannot take the place of one of ours. */
static void put_label(json_t *labels, const char *key, const char *text)
{
	AUTO_FREE char *cut = xasprintf("%.*s", LABEL_LIMIT_BYTES, text ?: "");

	if (*cut && !json_object_get(labels, key))
		json_put_text(labels, key, cut);
}

/* Only those with a dot, as in com.docker.compose.project, keep their own key. */
static void put_own_labels(const struct name_sources *sources, json_t *own, json_t *labels)
{
	size_t count = 0;
	const char *key;
	json_t *value;

	json_object_foreach(own, key, value) {
		AUTO_FREE char *shown = xasprintf("%s%s", strchr(key, '.') ? "" : "label.", key);

		if (strlen(key) <= LABEL_LIMIT_BYTES && list_matches(sources->labels, key) &&
		    count++ < LABELS_LIMIT)
			put_label(labels, shown, json_string_value(value));
	}
}

/* CRI-O and cri-dockerd call a pod's sandbox POD. */
static void put_kubernetes_name(const json_t *own, json_t *labels)
{
	const char *name = json_get_text(own, "io.kubernetes.container.name");

	put_label(labels, "container", name && streq(name, "POD") ? SANDBOX : name);
}

static void read_docker(const struct name_sources *sources, const struct container_path *path,
			json_t *labels)
{
	AUTO_JSON json_t *daemon = sources->docker_root ? NULL : read_json(DOCKER_SETTINGS);
	const char *root = sources->docker_root	   ?:
		json_get_text(daemon, "data-root") ?:
						     DOCKER_ROOT;
	AUTO_JSON json_t *config = read_json("%s/containers/%s/config.v2.json", root, path->id);
	const char *name = json_get_text(config, "Name") ?: "";
	json_t *own = json_at(config, "Config.Labels");

	if (path->place == CONTAINER_IN_POD)
		put_kubernetes_name(own, labels);
	put_label(labels, "container", name + (*name == '/'));
	put_label(labels, "image", json_string_value(json_at(config, "Config.Image")));
	put_own_labels(sources, own, labels);
}

static void find_in_podmans_list(const char *store, const char *file, const char *id,
				 json_t *labels)
{
	AUTO_JSON json_t *list = read_json("%s/%s", store, file), *metadata = NULL;
	const json_t *entry;
	size_t i;

	json_array_foreach(list, i, entry) {
		if (!streq(json_get_text(entry, "id") ?: "", id))
			continue;
		metadata = json_loads(json_get_text(entry, "metadata") ?: "", 0, NULL);
		put_label(labels, "container",
			  json_string_value(json_array_get(json_object_get(entry, "names"), 0)));
		put_label(labels, "image", json_get_text(metadata, "image-name"));
		return;
	}
}

/* There is a store for each storage driver. From Podman 4.4 on, --rm has a list of its own. */
static void read_podman(const struct name_sources *sources, const struct container_path *path,
			json_t *labels)
{
	AUTO_PATH_LIST struct path_list stores = {};

	if (sources->podman_root)
		list_matching(sources->podman_root, "*-containers", &stores);
	for (size_t i = 0; i < stores.count && !json_object_size(labels); i++) {
		find_in_podmans_list(stores.paths[i], "volatile-containers.json", path->id, labels);
		if (!json_object_size(labels))
			find_in_podmans_list(stores.paths[i], "containers.json", path->id, labels);
	}
}

/* Those of the container's OCI configuration, which is in one of the directories. */
static json_t *read_annotations(const struct path_list *directories, const char *id,
				const char *file)
{
	for (size_t i = 0; i < directories->count; i++) {
		AUTO_JSON json_t *config = read_json("%s/%s/%s", directories->paths[i], id, file);

		if (config)
			return json_incref(json_object_get(config, "annotations"));
	}
	return NULL;
}

static void read_containerd(const struct name_sources *sources, const struct container_path *path,
			    json_t *labels)
{
	AUTO_PATH_LIST struct path_list namespaces = {};
	AUTO_JSON json_t *own = NULL;

	list_subdirectories("/run/" CONTAINERD_TASKS, &namespaces);
	list_subdirectories("/run/k3s/" CONTAINERD_TASKS, &namespaces);
	own = read_annotations(&namespaces, path->id, "config.json");
	if (streq(json_get_text(own, "io.kubernetes.cri.container-type") ?: "", "sandbox"))
		put_label(labels, "container", SANDBOX);
	put_label(labels, "container", json_get_text(own, "io.kubernetes.cri.container-name"));
	put_label(labels, "container", json_get_text(own, "nerdctl/name"));
	put_label(labels, "image", json_get_text(own, "io.kubernetes.cri.image-name"));
	put_own_labels(sources, own, labels);
}

static void read_crio(const struct name_sources *sources, const struct container_path *path,
		      json_t *labels)
{
	AUTO_PATH_LIST struct path_list stores = {};
	AUTO_JSON json_t *own = NULL;

	list_matching(CRIO_CONTAINERS, "*-containers", &stores);
	own = read_annotations(&stores, path->id, "userdata/config.json");
	put_kubernetes_name(own, labels);
	put_label(labels, "image", json_get_text(own, "io.kubernetes.cri-o.ImageName"));
	put_own_labels(sources, own, labels);
}

json_t *container_read_labels(const struct name_sources *sources, const struct container_path *path)
{
	static typeof(read_docker) *const readers[RUNTIMES] = { [RUNTIME_DOCKER] = read_docker,
								[RUNTIME_PODMAN] = read_podman,
								[RUNTIME_CONTAINERD] =
									read_containerd,
								[RUNTIME_CRIO] = read_crio };
	json_t *labels = json_object();

	for (enum container_runtime runtime = RUNTIME_DOCKER; runtime < RUNTIMES; runtime++)
		if (path->uid == NO_VALUE && !json_object_size(labels) &&
		    (path->runtime == runtime || path->runtime == RUNTIME_UNKNOWN))
			readers[runtime](sources, path, labels);
	return labels;
}

/* The kubelet keeps a pod's logs in NAMESPACE_NAME_UID, and neither name can have an underscore. */
json_t *pod_read_labels(const char *uid)
{
	AUTO_FREE char *pattern = xasprintf("?*_?*_%s", uid);
	AUTO_PATH_LIST struct path_list found = {};
	json_t *labels = json_object();
	char *rest;

	if (is_roots_alone(POD_LOGS, S_IFDIR))
		list_matching(POD_LOGS, pattern, &found);
	if (found.count == 0)
		return labels;
	rest = strrchr(found.paths[0], '/') + 1;
	put_label(labels, "namespace", strsep(&rest, "_"));
	put_label(labels, "pod", strsep(&rest, "_"));
	return labels;
}
