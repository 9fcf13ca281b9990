/* What the agent library and its Go side exchange. */
#pragma once

#include <stdint.h>

#define MAX_ROWS 1024
#define MAX_VALUES 16
#define MAX_FILTER_VALUES 8
#define MAX_CHAIN_LINKS 16
#define MAX_BLOB 4096
#define MAX_TEXT 256
#define MAX_FAMILIES 32
#define SECRET_BYTES 16
#define PATH_BYTES 48
#define IGNORE_VARIABLE "GPUMEMTOP_IGNORE"

/*
 * Every wrapper is one of a run of identical stubs, which differ only in their number.
 * A row's export is the stub of that number. The spare ones stand for addresses that were looked up.
 */
#define STUB_BYTES 16
#define SPARE_STUBS 1024

/* These mirror the constants of internal/apis; settings.go maps one to the other. */
enum when { AT_RETURN, AT_ENTRY, AT_ENTRY_AND_FAILURE, AT_ENTRY_AND_RETURN };
enum stack_policy { NO_STACK, WITH_STACK, RETAIN_STACK, RELEASE_STACK, LEND_STACK };
enum blob_kind { NO_BLOB, STRING_BLOB, FIXED_BLOB, ARRAY_BLOB, FILE_NAME_BLOB };
enum value_source {
	FROM_ARG,
	FROM_MEMORY_AT_RETURN,
	FROM_RESULT_MEMORY,
	FROM_STACK_POINTER,
	FROM_STEADY_MEMORY,
	FROM_MEMORY_ON_FAILURE,
	FROM_MEMORY_AT_ENTRY,
	FROM_CHAIN,
	FROM_RETURN_ADDRESS,
};

struct value {
	uint8_t from, arg, width, unused;
	uint32_t offset, tag;
};

/* The fields are those of apis.Hook. */
struct hook {
	uint32_t name; /* an offset from the start of the settings; a family's has no "*" */
	uint8_t api, reentrant, when, fails_with_zero, quiet, stack, size_arg, value_count;
	uint8_t off; /* its calls are passed on unseen */
	uint8_t stack_only_if_made; /* an enqueue needs none unless it fails or returns an object */
	uint8_t once; /* a process need report only its first call */
	uint8_t looked_up; /* a look-up of its name gives this function, wherever that lies */
	uint8_t name_arg, address_arg, only_exports;
	uint8_t blob_kind, blob_value, blob_count;
	uint8_t filter_arg, filter_count, filter_not;
	uint8_t stack_if_arg;
	uint8_t needs_return_site; /* the probes must know each place that calls it */
	uint16_t blob_size;
	uint32_t filter_mask, filter[MAX_FILTER_VALUES];
	uint64_t stack_if_mask, stack_if_equal;
	struct value values[MAX_VALUES];
};

/* Written into the library for each job. The rows follow, and then the symbol table. */
struct settings {
	uint8_t only_holds; /* the probes count: a process waits for them, and reports nothing */
	uint8_t holds_at_start, stacks;
	uint8_t secret[SECRET_BYTES];
	uint32_t observer_uid, observer_pid, job_uid, job_gid, page_bytes;
	uint64_t library_inode;
	char address[PATH_BYTES]; /* of an abstract socket, without the leading NUL */
	char library[PATH_BYTES], job[PATH_BYTES];
	uint32_t row_count, family_count;
	uint16_t families[MAX_FAMILIES];
};

/* One page for the whole job, which a process maps before it can lose the right to. */
struct job {
	uint32_t asleep; /* a futex: the observer waits while it is 1 */
	uint32_t closed;
	uint32_t unheard; /* how often a process could not reach the observer */
};

/* A process asks over a socket, which it closes as soon as it has the answer. */
enum request_kind {
	REQUEST_RING,
	REQUEST_HOLD,
	REQUEST_HOLD_BEFORE_BYPASS,
	/* The rest name what the agent cannot see into. These begin another program: */
	UNSEEN_STATIC,
	UNSEEN_PRIVILEGED,
	UNSEEN_FOREIGN,
	UNSEEN_OUT_OF_REACH,
	UNSEEN_IGNORED,
	/* These concern the process that asks: */
	UNSEEN_DEEP_BINDING,
	UNSEEN_NAMESPACE,
	UNSEEN_ADDRESS,
};

struct request {
	uint8_t secret[SECRET_BYTES];
	uint32_t kind;
	uint32_t child; /* the PID that a program was spawned as, or 0 */
	uint64_t return_site; /* of a held call that needs one */
	char text[MAX_TEXT];
};

/* The answer to REQUEST_RING comes with the ring's file and, for stacks, their area's. */
struct answer {
	uint64_t ring_bytes; /* a power of two */
	uint64_t area_bytes;
	uint32_t serial;
};

/*
 * The bits of head from POSITION_BITS up belong to the observer. It changes them to make
 * every record that is not reserved yet take a new time, and so can merge rings in order.
 */
#define POSITION_BITS 48
#define RING_HEADER_BYTES 256

struct ring {
	uint64_t head, apart[15];
	uint64_t tail; /* what lies before it has been dealt with, and zeroed */
	uint64_t lost;
	uint64_t leaving_since; /* when the process last began to exit or exec, which may yet fail */
};

enum record_kind { RECORD_UNFINISHED, RECORD_PADDING, RECORD_CALL, RECORD_STACK, RECORD_LOOK };

/* Sizes are multiples of 16. The size is written first, and the kind last. */
struct record {
	uint32_t size;
	uint16_t kind;
	uint16_t payload_bytes;
	uint64_t time; /* CLOCK_MONOTONIC */
};

/* The row's values follow, and then the blob. */
struct call_record {
	uint64_t result;
	uint32_t thread, stack;
	uint16_t row, unread;
	uint8_t returned, failed;
};
