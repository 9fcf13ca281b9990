/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* The probes, as one object. `make generate` builds it into internal/source/probes. */

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "abi.h"
#ifdef __TARGET_ARCH_arm64
#include "arch_arm64.h"
#else
#include "arch_x86.h"
#endif
#include "stacks.h"

#include "ring.h"
#include "processes.h"
#include "threads.h"
#include "values.h"
#include "report.h"
#include "notices.h"
#include "nesting.h"
#include "sampling.h"
#include "return_sites.h"
#include "calls.h"
#include "files.h"
#include "lifecycle.h"

char probes_license[] SEC("license") = "Dual MIT/GPL";

/* bpf2go makes Go types only of what the object's BTF names. */
const struct exported_types {
	struct process_record process;
	struct lifecycle_record lifecycle;
	struct notice_record notice;
	struct mapped_file mapped;
	enum follow follow;
	enum special_row row;
	enum mark mark;
	enum when when;
	enum success success;
	enum stack_policy stack;
	enum slot slot;
	enum calling_convention convention;
	enum blob_kind blob;
	enum cookie_shift cookie;
	enum record_flag flag;
	enum process_key key;
} *exported_types __attribute__((unused));
