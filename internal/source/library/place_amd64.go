package library

import (
	"bytes"
	"debug/elf"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

const (
	machine     = elf.EM_X86_64
	machineName = "x86-64"
	// cacheFlags is how the linker's cache marks this machine's libraries.
	cacheFlags = 0x0303
)

var endbr64 = []byte{0xf3, 0x0f, 0x1e, 0xfa}

// probeOffset returns where in a whole function its probes go.
//
// The kernel emulates a few instructions under a probe. It single-steps the rest,
// which takes a second, dearer trap. So the probe goes on the first emulated
// instruction if every call reaches it exactly once, with the arguments, the
// stack and the frame pointer as they were at entry. Otherwise it goes on the first.
func probeOffset(code []byte) int {
	if offset := firstEmulated(code, keepsEntryState); offset > 0 && !mayJumpBackTo(code, offset) {
		return offset
	}
	return 0
}

// PastReturn is the same for the code that a call returns to: the probe must still find
// the result and the stack pointer.
func PastReturn(code []byte) int { return firstEmulated(code, keepsResult) }

// firstEmulated returns 0 if an instruction on the way may not be passed.
func firstEmulated(code []byte, mayPass func(x86asm.Inst) bool) int {
	for offset := 0; offset < len(code); {
		if isEmulated(code[offset:]) {
			return offset
		}
		instruction, ok := decode(code[offset:])
		if !ok || !mayPass(instruction) {
			return 0
		}
		offset += instruction.Len
	}
	return 0
}

func decode(code []byte) (x86asm.Inst, bool) {
	if bytes.HasPrefix(code, endbr64) {
		return x86asm.Inst{Op: x86asm.NOP, Len: len(endbr64)}, true
	}
	instruction, err := x86asm.Decode(code, 64)
	return instruction, err == nil && instruction.Op != 0
}

// isEmulated follows arch/x86/kernel/uprobes.c, as of Linux 6.1.
func isEmulated(code []byte) bool {
	opcode, next := code[0], byte(0)
	if len(code) > 1 {
		next = code[1]
	}
	const push, shortJcc, nearJcc = 0x50, 0x70, 0x80
	switch {
	case opcode&^7 == push, opcode == 0x41 && next&^7 == push:
		return true
	case opcode&^15 == shortJcc, opcode == 0x0f && next&^15 == nearJcc:
		return true
	}
	return opcode == 0x90 || opcode == 0xe8 || opcode == 0xe9 || opcode == 0xeb // nop, call, jmp
}

// keepsEntryState accepts what writes only flags, or a register that holds
// nothing at entry.
func keepsEntryState(instruction x86asm.Inst) bool {
	switch instruction.Op {
	case x86asm.NOP, x86asm.TEST, x86asm.CMP:
		return true
	case x86asm.MOV, x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD, x86asm.LEA, x86asm.XOR:
		switch instruction.Args[0] {
		case x86asm.RAX, x86asm.EAX, x86asm.R10, x86asm.R10L, x86asm.R11, x86asm.R11L:
			return true
		}
	}
	return false
}

// keepsResult accepts what writes neither the result, the stack pointer, nor what the call may have stored.
func keepsResult(instruction x86asm.Inst) bool {
	switch instruction.Op {
	case x86asm.TEST, x86asm.CMP:
		return true
	case x86asm.MOV, x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD, x86asm.LEA, x86asm.XOR:
		switch written := instruction.Args[0].(type) {
		case x86asm.Reg:
			return !slices.Contains(resultAndStack, written)
		case x86asm.Mem: // the result goes to a local variable
			from := instruction.Args[1]
			return (written.Base == x86asm.RBP || written.Base == x86asm.RSP) && (from == x86asm.EAX || from == x86asm.RAX)
		}
	}
	return false
}

var resultAndStack = []x86asm.Reg{x86asm.RAX, x86asm.EAX, x86asm.AX, x86asm.AH, x86asm.AL, x86asm.RSP, x86asm.ESP, x86asm.SP, x86asm.SPB}

// mayJumpBackTo reports whether a loop might pass through offset, so that one call
// would look like several.
func mayJumpBackTo(code []byte, offset int) bool {
	for at := 0; at < len(code); {
		instruction, ok := decode(code[at:])
		if !ok {
			return true
		}
		at += instruction.Len
		if distance, relative := instruction.Args[0].(x86asm.Rel); relative {
			// A branch to the very start is a new call, wherever the probe is.
			if target := at + int(distance); target > 0 && target <= offset {
				return true
			}
		}
	}
	return false
}

// secondInstruction returns its offset, or 0 unless every call reaches it.
func secondInstruction(code []byte) int {
	first, ok := decode(code)
	if !ok || first.Len >= len(code) {
		return 0
	}
	switch first.Op {
	case x86asm.PUSH, x86asm.MOV, x86asm.SUB, x86asm.LEA, x86asm.NOP, x86asm.TEST, x86asm.CMP, x86asm.XOR:
		return first.Len
	}
	return 0
}
