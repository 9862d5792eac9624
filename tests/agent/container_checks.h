/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the scenarios about containers, pods and watched cgroups share. */

#include "agent/meter_checks.h"

#define TIMES_4(text) text text text text
#define ID(four) TIMES_4(TIMES_4(four))
#define WEB_ID ID("a1b2")
#define DB_ID ID("c3d4")

#define WEB "system.slice/docker-" WEB_ID ".scope"
#define DB "system.slice/docker-" DB_ID ".scope"
#define DOCKERS_FILE(id) "/var/lib/docker/containers/" id "/config.v2.json"
#define ALICES_TREE "user.slice/user-2001.slice/user@2001.service"
#define ROOTLESS ALICES_TREE "/user.slice/libpod-" WEB_ID ".scope"

#define POD_UID "0a1b2c3d-1111-2222-3333-444455556666"
#define POD                                         \
	"kubepods.slice/kubepods-besteffort.slice/" \
	"kubepods-besteffort-pod0a1b2c3d_1111_2222_3333_444455556666.slice"
#define IN_POD(id) POD "/cri-containerd-" id ".scope"
#define CONTAINERDS_FILE(id) \
	"/run/containerd/io.containerd.runtime.v2.task/k8s.io/" id "/config.json"

static inline void name_containers(void)
{
	write_file(DOCKERS_FILE(WEB_ID),
		   "{\"Name\": \"/web\", \"Config\": {\"Image\": \"nginx:1\", \"Labels\": {"
		   "\"com.docker.compose.project\": \"shop\", \"password\": \"x\", \"image\": "
		   "\"y\"}}}");
	write_file(DOCKERS_FILE(DB_ID), "{\"Name\": \"/db\"}");
}

static inline void name_pod(void)
{
	write_file("/var/log/pods/lab_train_" POD_UID "/main/0.log", "");
	write_file(CONTAINERDS_FILE(WEB_ID),
		   "{\"annotations\": {\"io.kubernetes.cri.container-name\": \"main\"}}");
	write_file(CONTAINERDS_FILE(DB_ID),
		   "{\"annotations\": {\"io.kubernetes.cri.container-type\": \"sandbox\"}}");
}

static inline size_t jobs_of(const char *source)
{
	return json_array_size(look("jobs source=%s", source));
}

static inline double job_number(const char *job, const char *path)
{
	return strtod(job_field(job, path), NULL);
}
