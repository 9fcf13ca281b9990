/*
 * Follows the job into each program that it starts, whatever environment that is given. These run
 * after vfork too, so they keep to the stack.
 */
#include <stdarg.h>

#include "environment.h"
#include "program.h"

IMPORT int *__errno_location(void);

static long unsupported(void)
{
	enum { ENOSYS = 38 };

	*__errno_location() = ENOSYS;
	return -1;
}

/* The launcher loads the agent after the C library, so none of the first objects follows it there. */
static bool find_export(const struct object *object, size_t index, void *context)
{
	uint64_t *name_then_address = context, address = export_of(object, (const char *)name_then_address[0]);

	name_then_address[1] = address;
	return address;
}

static void *next_function(const char *name)
{
	uint64_t search[2] = { (uint64_t)name, first_definition(name) };

	if (!search[1])
		each_object(find_export, search);
	return search[1] ? (void *)search[1] : (void *)unsupported;
}

#define NEXT(function) ((__typeof__(&function))next_function(#function))
#define ADD_AGENT(outlook, environment)                                        \
	uint64_t room[(outlook).preload ? words_with_agent(environment) : 1]; \
	if ((outlook).preload)                                                 \
	environment = with_agent(environment, room)

static struct outlook announce(struct outlook outlook, const char *path, uint32_t child)
{
	if (outlook.unseen)
		tell_unseen(outlook.unseen, path, child);
	return outlook;
}

static struct outlook before_exec(struct outlook outlook, const char *path)
{
	note_leaving();
	return announce(outlook, path, 0);
}

/* Python's workers leave this way. */
EXPORT void _exit(int status)
{
	start();
	note_leaving();
	NEXT(_exit)(status);
	__builtin_unreachable();
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
	struct outlook outlook = before_exec(outlook_for(AT_FDCWD, path, environment), path);

	ADD_AGENT(outlook, environment);
	return NEXT(execve)(path, arguments, environment);
}

EXPORT int execvpe(const char *name, char *const arguments[], char *const environment[])
{
	struct outlook outlook = before_exec(outlook_for_command(name, environment), name);

	ADD_AGENT(outlook, environment);
	return NEXT(execvpe)(name, arguments, environment);
}

EXPORT int execveat(int folder, const char *path, char *const arguments[], char *const environment[], int flags)
{
	struct outlook outlook = before_exec(outlook_for(folder, path, environment), path);

	ADD_AGENT(outlook, environment);
	return NEXT(execveat)(folder, path, arguments, environment, flags);
}

EXPORT int fexecve(int file, char *const arguments[], char *const environment[])
{
	struct outlook outlook = before_exec(outlook_for(file, "", environment), arguments && *arguments ? *arguments : "");

	ADD_AGENT(outlook, environment);
	return NEXT(fexecve)(file, arguments, environment);
}

EXPORT int execv(const char *path, char *const arguments[])
{
	return execve(path, arguments, __environ);
}

EXPORT int execvp(const char *name, char *const arguments[])
{
	return execvpe(name, arguments, __environ);
}

static int exec_list(__typeof__(&execve) exec, const char *path, const char *first, va_list list, bool environment_follows)
{
	size_t count = 0;
	va_list rest;

	va_copy(rest, list);
	for (const char *argument = first; argument; argument = va_arg(rest, char *))
		count++;
	va_end(rest);
	char *arguments[count + 1];
	arguments[0] = (char *)first;
	va_copy(rest, list);
	for (size_t i = 1; i <= count; i++)
		arguments[i] = va_arg(rest, char *);
	char **environment = environment_follows ? va_arg(rest, char **) : __environ;
	va_end(rest);
	return exec(path, arguments, environment);
}

#define EXEC_LIST(function, exec, environment_follows)                        \
	EXPORT int function(const char *path, const char *first, ...)         \
	{                                                                     \
		va_list list;                                                 \
		va_start(list, first);                                        \
		int result = exec_list(exec, path, first, list, environment_follows); \
		va_end(list);                                                 \
		return result;                                                \
	}

EXEC_LIST(execl, execve, false)
EXEC_LIST(execlp, execvpe, false)
EXEC_LIST(execle, execve, true)

typedef int spawn_function(int *child, const char *path, const void *actions, const void *attributes, char *const arguments[],
			   char *const environment[]);

static int spawn(spawn_function *real, struct outlook outlook, int *child, const char *path, const void *actions,
		 const void *attributes, char *const arguments[], char *const environment[])
{
	int unwanted;

	/* One of the actions may change to the folder where a relative path is found. */
	if (!outlook.preload && !outlook.unseen)
		outlook = outlook_for(AT_FDCWD, "/proc/self/exe", environment);
	ADD_AGENT(outlook, environment);
	child = child ?: &unwanted;
	int error = real(child, path, actions, attributes, arguments, environment);
	if (!error)
		announce(outlook, path, *child);
	return error;
}

EXPORT spawn_function posix_spawn, posix_spawnp;

int posix_spawn(int *child, const char *path, const void *actions, const void *attributes, char *const arguments[],
		char *const environment[])
{
	struct outlook outlook = outlook_for(AT_FDCWD, path, environment);

	return spawn(NEXT(posix_spawn), outlook, child, path, actions, attributes, arguments, environment);
}

int posix_spawnp(int *child, const char *name, const void *actions, const void *attributes, char *const arguments[],
		 char *const environment[])
{
	struct outlook outlook = outlook_for_command(name, environment);

	return spawn(NEXT(posix_spawnp), outlook, child, name, actions, attributes, arguments, environment);
}

/*
 * The C library starts the shell of system and popen past our wrappers. So that shell is told
 * to become another that has the agent, and runs the command.
 */
static long run_in_shell(long (*real)(const char *, const char *), const char *command, const char *mode)
{
	const size_t longest_argument = 128 << 10;
	size_t bytes = ASSIGNMENT_BYTES + 4 * length_of(command ?: "") + 32;

	if (!command || !announce(outlook_for(AT_FDCWD, "/bin/sh", __environ), "/bin/sh", 0).preload)
		return real(command, mode);
	char *text = map_private(bytes), *end = text;
	if (text) {
		end = append(append_assignments(text), "exec /bin/sh -c '");
		for (const char *at = command; *at; at++)
			end = append(end, *at == '\'' ? "'\\''" : (char[]){ *at, 0 });
		end = append(end, "' sh");
	}
	bool fits = text && end - text < longest_argument;
	if (!fits)
		tell_unseen(UNSEEN_OUT_OF_REACH, "/bin/sh", 0);
	long result = real(fits ? text : command, mode);
	if (text)
		sys(SYS_MUNMAP, text, bytes);
	return result;
}

EXPORT int system(const char *command)
{
	start();
	return run_in_shell(next_function("system"), command, NULL);
}

EXPORT void *popen(const char *command, const char *mode)
{
	start();
	return (void *)run_in_shell(next_function("popen"), command, mode);
}
