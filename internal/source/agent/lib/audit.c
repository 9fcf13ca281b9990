/* Looks for libraries that can reach a runtime past the wrappers, so that this is never silent. */
#include "agent.h"

/* While a thread loads with RTLD_DEEPBIND: how many objects there were before, and the thread. */
static size_t deep_from;
static uint32_t deep_thread;
/* A library that was loaded so and calls the real dlsym. That matters once a runtime is there. */
static char deep_seeker[MAX_TEXT];

static bool count_object(const struct object *object, size_t index, void *count)
{
	*(size_t *)count = index + 1;
	return false;
}

void note_deep_binding(void)
{
	if (settings.only_holds) {
		note_bypass();
	} else if (!LOAD(deep_thread)) {
		each_object(count_object, &deep_from);
		STORE(deep_thread, sys(SYS_GETTID));
	}
}

static bool is_hooked(const char *name)
{
	return row_of(name) != NO_ROW;
}

static bool is_dlsym(const char *name)
{
	return same_text(name, "dlsym");
}

static bool is_runtime(const struct object *object, size_t index, void *found)
{
	if (object->dynamic == object_at((uint64_t)gpumemtop_stubs).dynamic)
		return false;
	for (uint32_t row = 0; row < settings.row_count; row++) {
		if (hook_of(row)->size_arg && export_of(object, name_of(row)))
			return *(bool *)found = true;
	}
	return false;
}

static bool check_deep_object(const struct object *object, size_t index, void *unused)
{
	bool itself_a_runtime = false;

	if (index < deep_from || is_runtime(object, index, &itself_a_runtime))
		return false;
	if (each_import(object, is_hooked))
		tell_unseen(UNSEEN_DEEP_BINDING, object->path, 0);
	else if (!*deep_seeker && length_of(base_name(object->path)) < MAX_TEXT && each_import(object, is_dlsym))
		append(deep_seeker, base_name(object->path));
	return false;
}

/* dlopen returns straight to its caller, so this is done when the thread next comes by. */
void audit_deep_binding(void)
{
	if (LOAD(deep_thread) && deep_thread == sys(SYS_GETTID)) {
		each_object(check_deep_object, NULL);
		STORE(deep_thread, 0);
	}
}

void audit(bool ending)
{
	bool has_runtime = false;

	if (ending && LOAD(deep_thread))
		each_object(check_deep_object, NULL);
	audit_deep_binding();
	if (!process || !*deep_seeker)
		return;
	uint64_t loads = load_count();
	if (__atomic_exchange_n(&process->loads_when_audited, loads, __ATOMIC_RELAXED) != loads)
		each_object(is_runtime, &has_runtime);
	if (has_runtime)
		tell_unseen(UNSEEN_DEEP_BINDING, deep_seeker, 0);
}
