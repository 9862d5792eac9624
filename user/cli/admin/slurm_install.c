// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/admin/slurm_install.h"

#include <elf.h>
#include <glob.h>
#include <libgen.h>

#include "base/file.h"
#include "base/process.h"
#include "cli/admin/program_output.h"

#define CONFIGLESS_CONF "/run/slurm/conf/slurm.conf"
#define USUAL_CONF_FOLDERS "/etc/slurm:/etc/slurm-llnl:/usr/local/etc:/run/slurm/conf"
#define PROCESS_FILE_LIMIT_BYTES MIB

char *find_in_folders(const char *folders, const char *name)
{
	AUTO_FREE char *list = xstrdup(folders);
	char *found = NULL;

	for (char *rest = list, *folder; !found && (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *pattern = xasprintf("%s/%s", folder, name);
		glob_t matches = {};

		if (*folder && glob(pattern, 0, NULL, &matches) == 0)
			found = xstrdup(matches.gl_pathv[0]);
		globfree(&matches);
	}
	return found;
}

bool is_same_file(const char *a, const char *b)
{
	AUTO_FREE char *real_a = realpath(a, NULL), *real_b = realpath(b, NULL);

	return real_a && real_b && streq(real_a, real_b);
}

/* Any user can give a process that name, so only root's is believed. */
static pid_t find_running_slurmd(void)
{
	AUTO_CLOSEDIR DIR *processes = opendir("/proc");

	for (const struct dirent *entry; processes && (entry = readdir(processes));) {
		AUTO_FREE char *name = xasprintf("%s/comm", entry->d_name), *comm = NULL;
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		struct process_facts facts;

		if (pid > 0 && attribute_read("/proc", name, &comm) == 0 && streq(comm, "slurmd") &&
		    process_read(pid, &facts) == 0 && facts.real_uid == 0)
			return pid;
	}
	return 0;
}

/* In its cmdline or environ: the rest of the word that starts so, or else the next word. */
static char *word_after(pid_t pid, const char *file, const char *start)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, file), *words = NULL;
	size_t size = 0;

	file_read(path, PROCESS_FILE_LIMIT_BYTES, &words, &size);
	for (size_t at = 0; at < size; at += strlen(words + at) + 1) {
		const char *rest = skip_prefix(words + at, start);

		if (rest)
			return xstrdup(*rest || rest == words + size ? rest : rest + 1);
	}
	return NULL;
}

static void ask_running_slurmd(pid_t pid, struct slurm_install *install)
{
	AUTO_FREE char *server = word_after(pid, "cmdline", "--conf-server");
	AUTO_FREE char *link = xasprintf("/proc/%d/exe", pid);
	char *conf = server			 ? xstrdup(CONFIGLESS_CONF) :
		word_after(pid, "cmdline", "-f") ?:
						   word_after(pid, "environ", "SLURM_CONF=");

	install->slurmd = realpath(link, NULL);
	if (install->slurmd && !streq(strrchr(install->slurmd, '/'), "/slurmd"))
		free(TAKE_PTR(install->slurmd));
	if (conf && *conf == '/')
		install->conf_path = TAKE_PTR(conf);
	free(conf);
}

/* Slurm that is built with a prefix has its files under that. */
static char *conf_beside(const char *slurmd)
{
	AUTO_FREE char *copy = xstrdup(slurmd),
		       *folder = xasprintf("%s/etc", dirname(dirname(copy)));

	return find_in_folders(folder, "slurm.conf");
}

void slurm_install_find(const char *configured_conf, struct slurm_install *ret)
{
	const char *given = getenv("SLURM_CONF");
	pid_t running = given && *given ? 0 : find_running_slurmd();
	AUTO_FREE char *folders = xasprintf("%s:/usr/local/sbin:/usr/sbin", getenv("PATH") ?: "");
	AUTO_FREE char *usual = NULL;

	*ret = (struct slurm_install){ .conf_path = given && *given ? xstrdup(given) : NULL };
	if (running)
		ask_running_slurmd(running, ret);
	if (!ret->slurmd)
		ret->slurmd = find_in_folders(folders, "slurmd");
	usual = (ret->slurmd ? conf_beside(ret->slurmd) : NULL) ?:
		find_in_folders(USUAL_CONF_FOLDERS, "slurm.conf");
	if (!ret->conf_path && (configured_conf || usual))
		ret->conf_path = xstrdup(configured_conf ?: usual);
	ret->conf_is_usual = usual && is_same_file(usual, ret->conf_path);
}

void slurm_install_clear(struct slurm_install *install)
{
	free(install->conf_path);
	free(install->slurmd);
}

/* The build's folder, the Debian package and make install, the RPM, and a multiarch LIBDIR. */
char *own_plugin_path(void)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL), *folders = NULL, *found = NULL;
	const char *here = self ? dirname(self) : NULL;

	if (!here)
		return NULL;
	folders = xasprintf("%s:%s/../lib/ballast:%s/../lib64/ballast:%s/../lib/*/ballast", here,
			    here, here, here);
	found = find_in_folders(folders, PLUGIN_NAME);
	return found ? realpath(found, NULL) : NULL;
}

static struct short_text release_text(unsigned long year, unsigned long month)
{
	struct short_text release = {};

	snprintf(release.text, sizeof(release.text), "%lu.%02lu", year % 1000, month % 1000);
	return release;
}

/* It prints "slurm 23.11.4", or on Debian "slurm-wlm 22.05.8". */
struct short_text slurmd_release(const char *slurmd)
{
	AUTO_FREE char *output =
		slurmd ? program_output((char *const[]){ (char *)slurmd, "-V", NULL }) : NULL;
	char *rest = output ? strchr(output, ' ') : NULL;
	unsigned long year = rest ? strtoul(rest, &rest, 10) : 0;

	if (!year || *rest != '.')
		return (struct short_text){};
	return release_text(year, strtoul(rest + 1, NULL, 10));
}

struct image {
	const char *bytes;
	size_t size;
};

static bool take(struct image image, uint64_t offset, void *ret, size_t size)
{
	if (offset > image.size || size > image.size - offset)
		return false;
	memcpy(ret, image.bytes + offset, size);
	return true;
}

static bool take_section(struct image image, uint64_t index, Elf64_Shdr *ret)
{
	Elf64_Ehdr header;

	return take(image, 0, &header, sizeof(header)) &&
		memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && index < header.e_shnum &&
		take(image, header.e_shoff + index * sizeof(*ret), ret, sizeof(*ret));
}

static bool find_version(struct image image, const Elf64_Shdr *symbols, uint32_t *ret)
{
	static const char wanted[] = "plugin_version";
	char name[sizeof(wanted)];
	Elf64_Shdr names, data;
	Elf64_Sym symbol;

	if (!take_section(image, symbols->sh_link, &names))
		return false;
	for (uint64_t at = 0;
	     at < symbols->sh_size && take(image, symbols->sh_offset + at, &symbol, sizeof(symbol));
	     at += sizeof(symbol))
		if (take(image, names.sh_offset + symbol.st_name, name, sizeof(name)) &&
		    memcmp(name, wanted, sizeof(name)) == 0)
			return take_section(image, symbol.st_shndx, &data) &&
				take(image, data.sh_offset + symbol.st_value - data.sh_addr, ret,
				     sizeof(*ret));
	return false;
}

/* dlopen() would run its code, and fails outside Slurm if it was linked with -z now. */
struct short_text plugin_release(const char *bytes, size_t size)
{
	struct image image = { bytes, size };
	Elf64_Shdr section;
	uint32_t version;

	for (uint64_t i = 0; take_section(image, i, &section); i++)
		if (section.sh_type == SHT_DYNSYM && find_version(image, &section, &version))
			return release_text(version >> 16 & 0xff, version >> 8 & 0xff);
	return (struct short_text){};
}
