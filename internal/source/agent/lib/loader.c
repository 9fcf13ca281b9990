/* The dynamic loader's functions. All but a look-up of a hooked name go on as they came. */
#include "agent.h"

#define RTLD_DEFAULT ((void *)0)
#define RTLD_NEXT ((void *)-1)
enum { RTLD_DEEPBIND = 8, LM_ID_BASE = 0 };

typedef void *look_up_function(void *handle, const char *name, const char *version);

static uint64_t absent(void)
{
	return 0;
}

/* Before glibc 2.34 these are in libdl, which may come late. It is never unloaded. */
static uint64_t real(uint64_t *known, const char *name)
{
	if (!LOAD(*known))
		STORE(*known, definition_for(name, &(struct object){ 0 }));
	return LOAD(*known) ?: (uint64_t)absent;
}

static uint64_t real_for_stub(uint32_t stub)
{
	static const char names[][8] = { "dlsym", "dlvsym", "dlopen", "dlmopen" };
	static uint64_t known[4];

	return real(&known[stub - STUB_DLSYM], names[stub - STUB_DLSYM]);
}

/* The last call of the real function decides what dlerror says. */
static void *look_up(uint32_t stub, void *handle, const char *name, const char *version, void *caller)
{
	look_up_function *find = (void *)real_for_stub(stub);
	struct object from = object_at((uint64_t)caller);
	uint64_t found = (uint64_t)find(handle, name, version), own = own_export(name);

	if (handle == RTLD_DEFAULT && !own && !found) { /* the caller's scope is wider than ours */
		if ((found = definition_in_scope(name, &from)))
			find(RTLD_DEFAULT, "dlsym", version);
	} else if (found && found == own) {
		found = handle == RTLD_DEFAULT ? definition_in_scope(name, &from) : 0;
		if (!found)
			found = (uint64_t)find(RTLD_NEXT, name, version);
	}
	/* The name may be a variable's. And a library that finds itself may want to know that. */
	if (!is_code(found) || (from.dynamic && object_at(found).dynamic == from.dynamic))
		return (void *)found;
	return (void *)wrapper_for(row_of(name), found);
}

/* A stub jumps to these, so their return address is the program's. */
static void *hooked_dlsym(void *handle, const char *name)
{
	return look_up(STUB_DLSYM, handle, name, NULL, __builtin_return_address(0));
}

static void *hooked_dlvsym(void *handle, const char *name, const char *version)
{
	return look_up(STUB_DLVSYM, handle, name, version, __builtin_return_address(0));
}

static bool is_ours_to_look_up(void *handle, const char *name, uint64_t caller)
{
	if (!name || row_of(name) == NO_ROW)
		return false;
	if (handle != RTLD_NEXT)
		return true;
	/* To any other caller the agent is not the next, and has seen the call already. */
	struct object from = object_at(caller);
	return comes_before_agent(&from);
}

uint64_t enter_loader(uint32_t stub, const uint64_t *arguments, uint64_t caller)
{
	start();
	audit_deep_binding();
	switch (stub) {
	case STUB_DLSYM:
	case STUB_DLVSYM:
		hold_if_bypassed(); /* the usual way into a library that has just been loaded */
		if (is_ours_to_look_up((void *)arguments[0], (const char *)arguments[1], caller))
			return stub == STUB_DLSYM ? (uint64_t)hooked_dlsym : (uint64_t)hooked_dlvsym;
		break;
	case STUB_DLOPEN:
		if (arguments[1] & RTLD_DEEPBIND)
			note_deep_binding();
		break;
	case STUB_DLMOPEN:
		if (arguments[0] != LM_ID_BASE && arguments[1])
			tell_unseen(UNSEEN_NAMESPACE, (const char *)arguments[1], 0);
		else if (arguments[2] & RTLD_DEEPBIND)
			note_deep_binding();
	}
	return real_for_stub(stub);
}

EXPORT int dlclose(void *handle)
{
	static uint64_t known;

	start();
	audit_deep_binding();
	int result = ((int (*)(void *))real(&known, "dlclose"))(handle);
	forget_routes();
	note_code_unloaded();
	return result;
}

/* Programs find a runtime's folder from the address of one of its functions. */
EXPORT int dladdr(const void *address, void *info)
{
	static uint64_t known;

	start();
	return ((int (*)(uint64_t, void *))real(&known, "dladdr"))(unwrapped((uint64_t)address), info);
}
