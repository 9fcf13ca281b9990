package golang

import "golang.org/x/arch/x86/x86asm"

func savesFramePointer(code []byte) bool {
	const pushBP = 0x55
	return len(code) > 0 && code[0] == pushBP
}

func (r *Runtime) readOffsets(code []byte) {
	var constant int64
	for comparisons := 0; len(code) > 0 && comparisons < 2; {
		instruction, err := x86asm.Decode(code, 64)
		if err != nil {
			return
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
}
