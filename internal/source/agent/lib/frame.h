/* What stubs.S and the C code agree on: the start of struct call, and the stubs' numbers. */
#pragma once

#define STACK_ARGS 10
#define FRAME_REGISTERS 80
#define FRAME_STUB 152
#define FRAME_VECTORS 160
#define FRAME_BYTES 528

#define STUB_COUNT 2048
#define STUB_DLSYM (STUB_COUNT + 0)
#define STUB_DLVSYM (STUB_COUNT + 1)
#define STUB_DLOPEN (STUB_COUNT + 2)
#define STUB_DLMOPEN (STUB_COUNT + 3)
