#include "program.h"
#include "environment.h"

#define MAX_PATH 4096
#define MAX_INTERPRETERS 4

enum { X_OK = 1, S_IFMT = 0170000, S_IFREG = 0100000, S_ISUID = 04000, S_ISGID = 02000, S_IXGRP = 010 };
enum { ELFCLASS64 = 2, OWN_MACHINE = BY_ARCH(62, 183) };

struct stat {
	uint64_t device, inode;
#ifdef __x86_64__
	uint64_t links;
	uint32_t mode, uid, gid;
#else
	uint32_t mode, links, uid, gid;
#endif
	uint64_t rest[16];
};

union file_start {
	char text[256];
	struct {
		uint8_t identity[16];
		uint16_t type, machine;
		uint32_t version;
		uint64_t entry, segments_at, sections_at;
		uint32_t flags;
		uint16_t header_bytes, segment_bytes, segment_count;
	} elf;
};

static bool is_program(const char *path, struct stat *status)
{
	return !sys(SYS_FSTATAT, AT_FDCWD, path, status) && (status->mode & S_IFMT) == S_IFREG &&
	       !sys(SYS_FACCESSAT, AT_FDCWD, path, X_OK);
}

/* The loader ignores a preload's path in a program that gains rights. */
static bool gains_rights(const char *path, const struct stat *status)
{
	uint32_t uid = status->mode & S_ISUID ? status->uid : sys(SYS_GETEUID);
	uint32_t gid = status->mode & S_ISGID && status->mode & S_IXGRP ? status->gid : sys(SYS_GETEGID);

	return uid != sys(SYS_GETUID) || gid != sys(SYS_GETGID) || (uid && sys(SYS_GETXATTR, path, "security.capability") > 0);
}

/* Another user, or another /proc, cannot open the library. Rights that an exec drops do not count. */
static bool library_is_in_reach(void)
{
	struct stat status;

	return !sys(SYS_FSTATAT, AT_FDCWD, settings.library, &status) && status.inode == settings.library_inode &&
	       sys(SYS_GETEUID) == settings.job_uid && sys(SYS_GETEGID) == settings.job_gid;
}

static struct outlook outlook_for_elf(int file, const union file_start *start)
{
	struct segment segment;

	if (start->elf.identity[4] != ELFCLASS64 || start->elf.machine != OWN_MACHINE)
		return (struct outlook){ false, UNSEEN_FOREIGN };
	for (size_t i = 0; i < start->elf.segment_count; i++) {
		if (sys(SYS_PREAD, file, &segment, sizeof(segment), start->elf.segments_at + i * sizeof(segment)) == sizeof(segment) &&
		    segment.type == PT_INTERP)
			return (struct outlook){ true };
	}
	return (struct outlook){ true, UNSEEN_STATIC }; /* the programs that it starts may be followed */
}

static const char *interpreter_in(char *line)
{
	while (*line == ' ' || *line == '\t')
		line++;
	char *end = line;
	while ((uint8_t)*end > ' ')
		end++;
	*end = 0;
	return line;
}

static struct outlook outlook_for_file(const char *path, int interpreters)
{
	struct outlook outlook = { true };
	union file_start start = { 0 };
	struct stat status;

	if (!is_program(path, &status))
		return (struct outlook){ false };
	if (!library_is_in_reach())
		return (struct outlook){ false, UNSEEN_OUT_OF_REACH };
	if (gains_rights(path, &status))
		return (struct outlook){ false, UNSEEN_PRIVILEGED };
	int file = sys(SYS_OPENAT, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (file < 0)
		return outlook;
	sys(SYS_PREAD, file, &start, sizeof(start) - 1, 0);
	if (after_prefix(start.text, "\177ELF"))
		outlook = outlook_for_elf(file, &start);
	sys(SYS_CLOSE, file);
	if (after_prefix(start.text, "#!") && interpreters < MAX_INTERPRETERS)
		return outlook_for_file(interpreter_in(start.text + 2), interpreters + 1);
	return outlook;
}

static char *append_number(char *to, unsigned number)
{
	if (number >= 10)
		to = append_number(to, number / 10);
	return append(to, (char[]){ '0' + number % 10, 0 });
}

static struct outlook outlook_for_path(int folder, const char *path)
{
	if (!path || length_of(path) >= MAX_PATH || (job && LOAD(job->closed)))
		return (struct outlook){ false };
	if (folder == AT_FDCWD || *path == '/')
		return outlook_for_file(path, 0);
	char whole[32 + length_of(path)];
	append(append(append_number(append(whole, "/proc/self/fd/"), folder), *path ? "/" : ""), path);
	return outlook_for_file(whole, 0);
}

struct outlook outlook_for(int folder, const char *path, char *const *environment)
{
	start();
	struct outlook outlook = outlook_for_path(folder, path);
	/* The probes heed the variable themselves, and list the process once it is held. */
	bool ignored = !settings.only_holds && same_text(value_in(environment, IGNORE_VARIABLE "=") ?: "", "1");

	return ignored && outlook.preload ? (struct outlook){ false, UNSEEN_IGNORED } : outlook;
}

struct outlook outlook_for_command(const char *name, char *const *environment)
{
	start();
	if (!name || base_name(name) != name)
		return outlook_for(AT_FDCWD, name, environment);
	for (const char *folder = value_in(__environ, "PATH=") ?: "/bin:/usr/bin";; folder++) {
		size_t length = 0;
		struct stat status;

		while (folder[length] && folder[length] != ':')
			length++;
		if (length + length_of(name) < MAX_PATH) {
			char path[length + length_of(name) + 2];

			append(append((char *)memcpy(path, folder, length) + length, length ? "/" : ""), name);
			if (is_program(path, &status))
				return outlook_for(AT_FDCWD, path, environment);
		}
		if (!*(folder += length))
			return (struct outlook){ false };
	}
}
