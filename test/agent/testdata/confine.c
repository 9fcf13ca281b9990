/* Runs a command as on an old kernel in a container: without the system calls that those lack or refuse. */
#include "subject.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define FIELD(name) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, name))
#define FAIL_IF(test, value, error) \
	BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define REFUSE(call) FAIL_IF(BPF_JEQ, SYS_##call, EPERM)

int main(int count, char **arguments)
{
	struct sock_filter filter[] = {
		FIELD(nr),
		REFUSE(bpf), REFUSE(ptrace), REFUSE(perf_event_open), REFUSE(process_vm_readv), REFUSE(kcmp), REFUSE(unshare),
		FAIL_IF(BPF_JGE, SYS_pidfd_send_signal, ENOSYS), /* all that came after Linux 5.0 */
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
		FIELD(args[2]),
		FAIL_IF(BPF_JEQ, MADV_WIPEONFORK, EINVAL),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(filter) / sizeof(*filter), filter };

	require(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
	require(!execvp(arguments[1], arguments + 1));
}
