// Package probes is bpf2go's output for the sources in bpf/. It lies here because
// its names must be exported to the loader, but promised to nobody.
package probes

//go:generate go tool bpf2go -cc clang-16 -strip llvm-strip-16 -target amd64,arm64 -output-stem probes -type record_head -type losses -type process_ids -type hook_value -type call_record -type process_record -type mapping_record -type lifecycle_record -type notice_record -type follow -type special_row -type mark -type mapped_file -type record_type -type when -type success -type stack_policy -type slot -type calling_convention -type blob_kind -type cookie_shift -type record_flag -type process_key -type stack_header -type stack_block -type stack_frame -type stack_text -type stack_sample -type stack_mapping -type stack_record_kind -type stack_language -type python_part -type python_layout Bpf ../../../bpf/probes.c -- -I../../../vmlinux -mcpu=v3 -Wall -Werror
