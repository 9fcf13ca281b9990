// A library that exports the allocator of an API that is not traced.
int ALLOCATOR(void) { return 0; }
