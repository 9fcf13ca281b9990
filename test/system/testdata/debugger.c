/*
 * The least of a debugger. It runs the actor to its "break" step, sets a breakpoint at the
 * address that it then names, and prints "ok" if the actor stops there.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static int run_on(pid_t child, struct user_regs_struct *registers)
{
	int status;

	ptrace(PTRACE_CONT, child, 0, 0);
	return waitpid(child, &status, 0) == child && WIFSTOPPED(status) && !ptrace(PTRACE_GETREGS, child, 0, registers);
}

int main(int count, char **arguments)
{
	struct user_regs_struct registers;
	unsigned long address;
	pid_t child = fork();

	if (!child) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		return execvp(arguments[1], arguments + 1);
	}
	if (waitpid(child, NULL, 0) != child || !run_on(child, &registers))
		return 1;
	address = registers.rax;
	ptrace(PTRACE_POKETEXT, child, address, (ptrace(PTRACE_PEEKTEXT, child, address, 0) & ~0xffL) | 0xcc);
	puts(run_on(child, &registers) && registers.rip == address + 1 ? "ok" : "harmed");
	return kill(child, SIGKILL);
}
