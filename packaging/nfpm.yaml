name: gpumemtop
arch: ${ARCH}
version: ${VERSION}
section: admin
priority: optional
maintainer: The gpumemtop project
homepage: https://github.com/gpumemtop/gpumemtop
license: Apache-2.0
description: |
  shows who holds GPU memory, which line asked for it and why it is still there
  Traces CUDA, HIP, HSA, OpenCL, Vulkan and Level Zero allocations, and PyTorch's
  tensors, with no change to the programs watched. The service is installed but
  not enabled.
depends:
  - libc6 (>= ${GLIBC})
# Only the workload, verify, replay and demo commands need OpenCL.
suggests:
  - ocl-icd-libopencl1 | libopencl1
  - pocl-opencl-icd | opencl-icd
contents:
  - src: dist/deb/usr
    dst: /usr
    type: tree
  - src: deploy/gpumemtop.default
    dst: /etc/default/gpumemtop
    type: config|noreplace
    file_info: {mode: 0644}
scripts:
  postinstall: packaging/postinst
  preremove: packaging/prerm
