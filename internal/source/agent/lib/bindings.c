/*
 * The loader binds every use of a hooked name to our export. That is wrong where the name is a
 * library's own variable, or a weak reference to a runtime that is not there. And it binds a new
 * member of a family past us. Both are mended in the library's table of addresses.
 */
#include "agent.h"

static uint64_t mended(const struct object *library, const struct binding *binding)
{
	uint64_t value = *binding->slot;

	if (value - (uint64_t)gpumemtop_stubs < MAX_ROWS * STUB_BYTES) {
		uint64_t real = definition_in_scope(binding->name, library);

		if (real)
			return is_code(real) ? value : real;
		return binding->weak && !definition_for(binding->name, library) ? 0 : value;
	}
	uint32_t family = binding->defined ? NO_ROW : family_of(binding->name);
	if (family == NO_ROW || own_export(binding->name))
		return value;
	uint64_t real = definition_for(binding->name, library);
	return is_code(real) ? wrapper_for(family, real) : value;
}

static void mend_binding(const struct object *object, const struct binding *binding)
{
	uint64_t address = mended(object, binding);

	if (address != *binding->slot)
		write_slot(binding->slot, address);
}

static bool mend_object(const struct object *object, size_t index, void *unused)
{
	each_binding(object, mend_binding);
	return false;
}

/* With musl, or in a program that is built for gprof, the function below is not called. */
void mend_loaded_objects(void)
{
	each_object(mend_object, NULL);
}

/*
 * The code that starts each library and program calls this if it exists, for the sake of gprof.
 * That is after relocation and before the first constructor.
 */
EXPORT void __gmon_start__(void)
{
	start();
	struct object library = object_at((uint64_t)__builtin_return_address(0));

	each_binding(&library, mend_binding);
}
