#!/bin/sh
# Builds the agent for each architecture. The result depends on the compiler's version alone.
set -eu
cd "$(dirname "$0")"

build() {
	output=$1
	shift
	clang-16 "$@" -std=gnu11 -O2 -flto -Wall -Werror -ffreestanding -nostdlibinc -fPIC -fno-plt -fvisibility=hidden \
		-fno-stack-protector -fno-strict-aliasing -fasynchronous-unwind-tables -I. \
		-shared -nostdlib -fuse-ld=lld-16 -s -Wl,-T,library.ld,-Bsymbolic-functions,--hash-style=gnu,--eh-frame-hdr \
		-Wl,--build-id=none,-z,now,-z,nodelete,-z,norelro,-z,max-page-size=65536 -o "$output" \
		-Wl,-soname,libgpumemtop-agent.so stubs.S ./*.c ../../../../bpf/stack_agent.c
	chmod 644 "$output"
}

build ../agent_amd64.bin --target=x86_64-linux-gnu -mprfchw
build ../agent_arm64.bin --target=aarch64-linux-gnu -mno-outline-atomics
