// Package probes is bpf2go's output for the sources in bpf/. It lies here because
// its names must be exported to the loader, but promised to nobody.
package probes

//go:generate go tool bpf2go -cc clang-16 -strip llvm-strip-16 -target amd64 -output-stem probes -type call_record -type process_record -type mapping_record -type lifecycle_record -type mapped_file -type record_type -type when -type success -type stack_policy -type source -type blob_kind -type cookie_shift -type call_flag -type process_flag -type mapping_flag -type process_key Bpf ../../bpf/probes.c -- -I../../vmlinux -mcpu=v3 -Wall -Werror
