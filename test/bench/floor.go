package main

import (
	"bytes"
	"os"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/source/library"
)

// emptyProbes puts a program that does nothing where we probe a creation's entry and return,
// and a release's entry.
func emptyProbes(s *subject, path, create, release string) (stop func()) {
	table := apis.NewTable(&apis.API{Signature: []string{create}, Hooks: []apis.Hook{{Symbol: create}, {Symbol: release}}})
	data := must(os.ReadFile(path))
	places := link.UprobeMultiOptions{PID: uint32(s.cmd.Process.Pid)}
	for _, site := range must(library.NewInspector(table).Inspect(bytes.NewReader(data), int64(len(data)))).Sites {
		places.Addresses = append(places.Addresses, site.Offset)
	}
	empty := must(ebpf.NewProgram(&ebpf.ProgramSpec{
		Type: ebpf.Kprobe, AttachType: ebpf.AttachTraceUprobeMulti, License: "Dual MIT/GPL",
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	}))
	file := must(link.OpenExecutable(path))
	entries := must(file.UprobeMulti(nil, empty, &places))
	places.Addresses = places.Addresses[:1]
	returns := must(file.UretprobeMulti(nil, empty, &places))
	return func() {
		entries.Close()
		returns.Close()
		empty.Close()
	}
}
