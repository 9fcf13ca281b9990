# Intel's OpenCL runtime for CPUs, which is the only one with USM that runs without a GPU.

.PHONY: setup-apis
setup-test: setup-apis

setup-apis:
	@[ "$$(uname -m)" != x86_64 ] || scripts/fetch-conda.sh .tools/intel-opencl intel-opencl-rt
