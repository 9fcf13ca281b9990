/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What the probes and user space exchange. bpf2go makes the Go types from these. */
#pragma once

#define MAX_HOOKS 1024
#define MAX_VALUES 16
#define MAX_FILTER_VALUES 8
#define SMALL_BLOB 256
#define MEDIUM_BLOB 1536
#define MAX_CHAIN_LINKS 16
#define LARGE_BLOB 4096

/* These four mirror the constants of internal/apis; a test compares them. */
enum when { AT_RETURN, AT_ENTRY, AT_ENTRY_AND_FAILURE, AT_ENTRY_AND_RETURN };
enum success { STATUS_ZERO, RESULT_NON_ZERO };
enum stack_policy { NO_STACK, WITH_STACK, RETAIN_STACK, RELEASE_STACK, LEND_STACK };
enum blob_kind { NO_BLOB, STRING_BLOB, FIXED_BLOB, ARRAY_BLOB, FILE_NAME_BLOB };

/* How a call's return is seen. Only a return probe rewrites the return address. */
enum follow { NO_NEED, UNFOLLOWED, BY_RETURN_PROBE, BY_RETURN_SITE };

/* A probe copies the registers to these slots. From 1 on, they are the arguments of that number. */
enum slot { SLOT_STACK_POINTER = 0, SLOTS = 16 };

struct hook_value {
	__u64 mask; /* of the bits that the argument has */
	__u8 slot;
	__u8 stack_arg; /* the argument's number, if it is in no register */
	__u8 of_result; /* the pointer is the result, not an argument */
	__u8 width; /* of what it points to */
	__u16 offset;
	__u8 steady; /* what it points to need not be read twice in a row */
	__u8 identifies; /* it is a register that a loader passes on unchanged */
	__u16 chained; /* the pointer leads to a chain, and the link with the tag is meant */
	__u16 is_return_address;
	__u32 tag;
};

/* One hooked function. The fields are those of apis.Hook. */
struct hook {
	__u8 api;
	__u8 reentrant;
	__u8 when;
	__u8 success;
	__u8 quiet;
	__u8 stack;
	__u8 size_arg;
	__u8 value_count;
	__u8 blob_kind;
	__u8 blob_value;
	__u8 blob_count;
	__u8 filter_arg;
	__u8 filter_not;
	__u8 follow;
	__u8 stack_if_arg;
	__u8 urgent; /* user space changes the probes when it hears of the call */
	__u8 stack_only_if_made; /* a call that succeeds with no first value has made nothing */
	__u32 filter_mask;
	__u32 blob_size;
	__u64 stack_if_mask, stack_if_equal;
	/* A bit for each value that takes a read of the program's memory, which is dear. */
	__u16 on_stack, read_at_entry, read_on_success, read_on_failure;
	__u32 filter[MAX_FILTER_VALUES];
	struct hook_value values[MAX_VALUES];
};

/*
 * A probe's attach cookie, from the low bits up: its row in the table of hooks (11), its
 * library's number in the process (7), the low bits of the process's serial (14), and
 * how many pages of the library's code lie before (16) and from (16) its own. With no
 * pages, calls from the library itself count too. Here a page is 4 KiB on any machine.
 * In place of the pages, a return site's probe has its distance from the return address.
 */
enum cookie_shift {
	COOKIE_LIBRARY = 11,
	COOKIE_SERIAL = 18,
	COOKIE_PAGES_BEFORE = 32,
	COOKIE_PAST_RETURN = 32,
	COOKIE_PAGES_FROM = 48,
	COOKIE_PAGE_BITS = 12,
};

/* The rows of probes that belong to no hook. */
enum special_row { RETURN_SITE_ROW = MAX_HOOKS, NO_ROW };

enum record_type {
	RECORD_CALL,
	RECORD_PROCESS,
	RECORD_MAPPING,
	RECORD_FORK,
	RECORD_EXEC,
	RECORD_LEADER_EXIT,
	RECORD_EXIT,
	RECORD_RETURN_SITE,
	RECORD_BUSY_RETURN_SITE,
	RECORD_UNSEEN_CALL,
	RECORD_PTRACED,
};

enum record_flag {
	CALL_RETURNED = 1,
	CALL_FAILED = 2,
	FIRST_CALL = 4,
	WHOLE_PATH = 8,
	CALL_UNFOLLOWED = 16,
	FIRST_MAPPING = 32,
	/* These are kept for a process, and never sent. */
	INHERITS = 256, /* it was forked from a listed process */
	UNSEEN_CALL = 512,
	TRIPPED = 1024,
	ENDING = 2048, /* an exit or an exec is ending all its threads */
};

/* What user space says of a process. */
enum mark { HAS_PROBES = 1, EMULATES };

/* Every record starts with this. */
struct record_head {
	__u64 time; /* CLOCK_MONOTONIC */
	__u32 serial; /* of the process's image */
	__u8 type;
	__u8 flags;
	__u16 row;
};

/* Only the values in use are sent, unless a blob follows. */
struct call_record {
	struct record_head head;
	__u64 result;
	__u32 thread;
	__u32 stack;
	__u16 unread;
	__u16 blob_size;
	__u32 unused;
	__u64 values[MAX_VALUES];
};

#define COMMAND_BYTES 2048
#define MAX_ANCESTORS 64
#define CGROUP_LEVELS 6
#define CGROUP_NAME_BYTES 128

struct process_ids {
	__u32 host_pid;
	__u32 local_pid; /* in the observer's namespace; 0 if it is not visible there */
	__u32 uid;
	__u32 forked; /* it has not called exec since */
	__u64 start_time; /* CLOCK_MONOTONIC */
};

/* Comes before a process's first mapping and first call. Its flags say which there were. */
struct process_record {
	struct record_head head;
	struct process_ids ids;
	__u64 start_boottime;
	__u32 inner_pid;
	__u32 command_size;
	__u32 ancestors[MAX_ANCESTORS]; /* host PIDs, the parent first, up to a 0 */
	__u8 name[16];
	__u8 command[COMMAND_BYTES];
	/* The last components, leaf first: in the unified hierarchy, then in the memory one. */
	__u8 cgroups[2][CGROUP_LEVELS][CGROUP_NAME_BYTES];
};

/* One version of one inode. */
struct file_key {
	__u64 address; /* in the kernel: snapshots of btrfs share all the rest */
	__u64 inode;
	__u64 size;
	__u64 changed;
	__u32 device;
	__u32 unused;
};

#define PATH_BYTES 1024
#define NAME_BYTES 256

/* A process has mapped code from a file that is not known to be irrelevant. */
struct mapping_record {
	struct record_head head;
	struct process_ids ids;
	struct file_key file; /* as opened: on an overlay, not the real inode */
	__u32 path_size;
	__u32 unused;
	__u8 path[PATH_BYTES + NAME_BYTES]; /* components, leaf first, each with its NUL */
};

struct losses {
	__u64 count;
	__u64 called; /* if not, only mappings were lost, and it may never have used a GPU */
};

/* A fork names the child. The others name the process itself. */
struct lifecycle_record {
	struct record_head head; /* serial is 0 if the image was never announced */
	struct process_ids ids;
	__u32 parent_pid; /* the host's */
	__u32 child_serial; /* 0 if the child has no memory of its own, or the parent no serial */
	struct losses losses;
};

struct notice_record {
	struct record_head head;
	__u64 address; /* of a return site */
};

struct return_site {
	__u64 serial;
	__u64 address;
};

struct return_site_state {
	__u32 probed;
	__u32 strays;
};

/*
 * The table of processes is keyed by PID. An image whose end did not fit in the
 * ring moves to ENDED_KEY plus its serial, for user space to collect.
 */
enum process_key { ENDED_KEY = 1ULL << 32 };

struct process_state {
	struct process_ids ids;
	struct losses losses;
	__u64 burst_start; /* ring position at which it began to use the headroom */
	__u64 burst_bytes;
	__u32 serial;
	__u32 flags;
	__u64 last_ptraced;
};

/* Output of the scan of all executable mappings. */
struct mapped_file {
	struct process_ids ids;
	struct file_key file; /* the real inode */
	__u64 start;
	__u64 end;
	__u32 local_tid;
	__u32 serial; /* 0 if the process has none yet */
};

/* Shared with user space through a mapping. */
struct shared_state {
	__u64 wake_above; /* bytes in the ring at which the reader wants waking */
	__u64 spill_above; /* from here on the reader is late, and every record wakes its relief */
	__u64 lost; /* by all processes */
	__u64 unlisted; /* calls lost because the table of processes was full */
	__u64 last_serial;
	struct file_key opened, real; /* answer of identify_file */
};
