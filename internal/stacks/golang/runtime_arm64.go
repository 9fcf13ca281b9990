package golang

import (
	"debug/elf"
	"encoding/binary"
	"iter"
)

const (
	relativeRelocation = uint32(elf.R_AARCH64_RELATIVE)
	instructionStep    = 4
)

func instructions(code []byte) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for len(code) >= 4 && yield(binary.LittleEndian.Uint32(code)) {
			code = code[4:]
		}
	}
}

func (r *Runtime) readOffsets(codeOf func(function string) []byte) (found bool) {
	const (
		load, loadMask     = 0xf9400000 | 4<<5, 0xffc003e0 // ldr xN, [x4, #offset], where x4 is the m
		moveZero, moveKeep = 0xd2800000, 0xf2800000        // movz and movk of the low 16 bits
		moveMask, ret      = 0xffe00000, 0xd65f03c0
	)
	loads := 0
	for instruction := range instructions(codeOf("runtime.systemstack")) {
		if instruction&loadMask == load {
			if loads++; loads == 3 {
				r.MCurG = instruction >> 10 & 0xfff * 8
			}
		}
	}
	for instruction := range instructions(codeOf("runtime.load_g")) {
		if instruction == ret {
			break
		}
		if kind := instruction & moveMask; kind == moveZero || kind == moveKeep {
			r.TLSG = int32(instruction >> 5 & 0xffff)
		}
	}
	return r.TLSG > 0 && r.MCurG != 0
}
