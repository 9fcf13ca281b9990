# The cross-build for arm64, and the machine on which test/stacks tries it.

ARM64 = $(CURDIR)/.tools/arm64

.PHONY: build-arm64

build-arm64: .tools/arm64/libraries ## Cross-build both programs into bin/arm64/
	GOARCH=arm64 CGO_ENABLED=1 CC=aarch64-linux-gnu-gcc CGO_LDFLAGS=-L$(ARM64)/libraries/usr/lib/aarch64-linux-gnu \
		$(GO) build -ldflags='-s -w' -o bin/arm64/ ./cmd/gpumemtop ./cmd/gpumemtop-workload

.tools/arm64/libraries:
	@scripts/install-packages.sh scripts/packages/arm64.txt
	@scripts/fetch-arm64.sh $@ ocl-icd-opencl-dev busybox-static python3.11

# Of Debian's kernels, this one has the largest pages.
.tools/arm64/kernel:
	@scripts/fetch-arm64.sh $@ 'linux-image-6\.12\..*-arm64-16k-unsigned'

setup-test: .tools/arm64/libraries .tools/arm64/kernel
