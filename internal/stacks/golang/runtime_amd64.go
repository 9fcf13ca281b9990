package golang

import (
	"debug/elf"

	"golang.org/x/arch/x86/x86asm"
)

const (
	relativeRelocation = uint32(elf.R_X86_64_RELATIVE)
	instructionStep    = 1
)

func (r *Runtime) readOffsets(codeOf func(function string) []byte) (found bool) {
	// Before Go 1.21 asmcgocall had no frame pointer to start from.
	const pushBP = 0x55
	if first := codeOf("runtime.asmcgocall"); len(first) == 0 || first[0] != pushBP {
		return false
	}
	code := codeOf("runtime.systemstack")
	var constant int64
	for comparisons := 0; len(code) > 0 && comparisons < 2; {
		instruction, err := x86asm.Decode(code, 64)
		if err != nil {
			return false
		}
		code = code[instruction.Len:]
		switch source := instruction.Args[1].(type) {
		case x86asm.Imm:
			constant = int64(source)
		case x86asm.Mem:
			switch {
			case source.Segment == x86asm.FS && source.Base == 0:
				r.TLSG = int32(source.Disp)
			case source.Segment == x86asm.FS:
				r.TLSG = int32(constant)
			case instruction.Op == x86asm.CMP:
				if comparisons++; comparisons == 2 {
					r.MCurG = uint32(source.Disp)
				}
			}
		}
	}
	return r.TLSG < 0 && r.MCurG != 0
}
