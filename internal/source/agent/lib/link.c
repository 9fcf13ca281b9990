/* Asks the observer. No descriptor stays open, so the program may close or count them all. */
#include "agent.h"

enum { AF_UNIX = 1, SOCK_SEQPACKET = 5, SOL_SOCKET = 1, SO_PEERCRED = 17, SO_RCVTIMEO = 20, SO_SNDTIMEO = 21 };
enum { MSG_NOSIGNAL = 0x4000, MSG_CMSG_CLOEXEC = 0x40000000, MADV_DONTFORK = 10, MADV_DONTDUMP = 16 };

/* How long an observer that does not answer can hold the program up, in seconds. */
#define PATIENCE 20

struct files {
	size_t bytes;
	int level, type;
	int ring, area;
};

static bool is_observer(int socket)
{
	struct {
		uint32_t pid, uid, gid;
	} peer = { 0, -1 };
	uint32_t bytes = sizeof(peer);

	/* Anyone may take the name once the observer has gone. */
	sys(SYS_GETSOCKOPT, socket, SOL_SOCKET, SO_PEERCRED, &peer, &bytes);
	return peer.uid == 0 || peer.uid == settings.observer_uid || peer.uid == sys(SYS_GETEUID);
}

static bool connect_to_observer(int socket)
{
	struct {
		uint16_t family;
		char path[1 + PATH_BYTES];
	} address = { AF_UNIX };
	size_t bytes = append(address.path + 1, settings.address) - (char *)&address;
	long patience[2] = { PATIENCE }, result;

	sys(SYS_SETSOCKOPT, socket, SOL_SOCKET, SO_RCVTIMEO, patience, sizeof(patience));
	sys(SYS_SETSOCKOPT, socket, SOL_SOCKET, SO_SNDTIMEO, patience, sizeof(patience));
	while ((result = sys(SYS_CONNECT, socket, &address, bytes)) == -EINTR)
		;
	return result == 0 && is_observer(socket);
}

static bool exchange(int socket, struct request *request, struct answer *answer, struct files *files)
{
	struct {
		void *base;
		size_t bytes;
	} piece = { answer, sizeof(*answer) };
	struct {
		void *name;
		size_t name_bytes;
		void *pieces;
		size_t piece_count;
		void *control;
		size_t control_bytes, flags;
	} message = { .pieces = &piece, .piece_count = 1, .control = files, .control_bytes = sizeof(*files) };
	uint64_t deadline = now() + PATIENCE * 1000000000ULL;
	long result;

	memcpy(request->secret, settings.secret, SECRET_BYTES);
	while ((result = sys(SYS_SENDTO, socket, request, sizeof(*request), MSG_NOSIGNAL)) == -EINTR)
		;
	if (result < 0)
		return false;
	while ((result = sys(SYS_RECVMSG, socket, &message, MSG_CMSG_CLOEXEC)) == -EINTR && now() < deadline)
		;
	return result == sizeof(*answer);
}

static void count_unheard(void)
{
	if (job)
		__atomic_add_fetch(&job->unheard, 1, __ATOMIC_RELAXED);
}

static bool ask(struct request *request, struct answer *answer, struct files *files)
{
	if (job && LOAD(job->closed))
		return false;
	int socket = sys(SYS_SOCKET, AF_UNIX, SOCK_SEQPACKET | O_CLOEXEC);
	bool answered = socket >= 0 && connect_to_observer(socket) && exchange(socket, request, answer, files);

	if (socket >= 0)
		sys(SYS_CLOSE, socket);
	if (!answered)
		count_unheard();
	return answered;
}

/* The process may call a runtime past the wrappers, where nothing holds it. Forks keep this. */
static bool bypassed;

static void wait_for_probes(enum request_kind kind, uint64_t return_site)
{
	uint64_t loads = load_count();

	if (process->link_state != UNREACHABLE &&
	    !ask(&(struct request){ .kind = kind, .return_site = return_site }, &(struct answer){ 0 }, &(struct files){ 0 }))
		process->link_state = UNREACHABLE;
	STORE(process->loads_when_held, loads);
}

void hold(uint64_t return_site)
{
	wait_for_probes(REQUEST_HOLD, return_site);
}

void hold_if_bypassed(void)
{
	if (LOAD(bypassed) && have_process() && LOAD(process->loads_when_held) != load_count())
		hold(0);
}

void note_bypass(void)
{
	if (LOAD(bypassed) || !have_process())
		return;
	wait_for_probes(REQUEST_HOLD_BEFORE_BYPASS, 0);
	STORE(bypassed, true);
}

void tell_unseen(enum request_kind kind, const char *text, uint32_t child)
{
	struct request request = { .kind = kind, .child = child };
	size_t length = length_of(text);

	if (settings.only_holds) {
		if (kind >= UNSEEN_DEEP_BINDING)
			note_bypass();
		return;
	}
	append(request.text, length < MAX_TEXT ? text : text + length - (MAX_TEXT - 1));
	ask(&request, &(struct answer){ 0 }, &(struct files){ 0 });
}

static void *map_received(int file, size_t bytes)
{
	void *memory = file < 0 ? NULL : map_shared(file, bytes);

	if (file >= 0)
		sys(SYS_CLOSE, file);
	if (memory) {
		sys(SYS_MADVISE, memory, bytes, MADV_DONTFORK);
		sys(SYS_MADVISE, memory, bytes, MADV_DONTDUMP);
	}
	return memory;
}

static bool get_ring(void)
{
	struct answer answer = { 0 };
	struct files files = { .ring = -1, .area = -1 };

	if (!ask(&(struct request){ .kind = REQUEST_RING }, &answer, &files))
		return false;
	process->serial = answer.serial;
	process->ring_bytes = answer.ring_bytes;
	process->ring = map_received(files.ring, RING_HEADER_BYTES + answer.ring_bytes);
	process->stack_area = map_received(files.area, answer.area_bytes);
	if (!process->ring)
		count_unheard();
	return process->ring;
}

bool link_slowly(void)
{
	if (thread.linking) { /* a signal handler, which cannot wait for its own thread */
		count_unheard();
		return false;
	}
	thread.linking = true;
	if (SWAP_IF(process->link_state, UNLINKED, LINKING))
		STORE(process->link_state, get_ring() ? LINKED : UNREACHABLE);
	while (LOAD(process->link_state) == LINKING)
		nap(100000);
	thread.linking = false;
	return process->link_state == LINKED;
}
