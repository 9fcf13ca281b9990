package library

import "encoding/binary"

// These rules build everywhere, so that they are tested everywhere.

const arm64InstructionBytes = 4

// arm64ProbeOffset returns where in a whole function its probes go.
//
// The kernel simulates branches under a probe, and single-steps most else, which takes a
// second trap. So the probe goes on a first branch that only landing pads and comparisons
// precede. It never passes a signing of the return address, which a return probe would break.
func arm64ProbeOffset(code []byte) int {
	for offset := 0; offset+arm64InstructionBytes <= len(code); offset += arm64InstructionBytes {
		instruction := binary.LittleEndian.Uint32(code[offset:])
		if _, direct := arm64Branch(instruction); direct && !arm64MayJumpBackTo(code, offset) {
			return offset
		}
		isLandingPad, isNop := instruction&0xffffff3f == 0xd503241f, instruction == 0xd503201f
		isComparison := instruction&0x3f80001f == 0x3100001f // cmp or cmn, with an immediate
		if !isLandingPad && !isNop && !isComparison {
			break
		}
	}
	return 0
}

// arm64Branch decodes b, bl, b.cond, cbz, cbnz, tbz and tbnz.
func arm64Branch(instruction uint32) (distance int, direct bool) {
	field := func(low, bits int) int {
		return int(int32(instruction<<(32-low-bits))>>(32-bits)) * arm64InstructionBytes
	}
	switch {
	case instruction&0x7c000000 == 0x14000000:
		return field(0, 26), true
	case instruction&0xff000010 == 0x54000000, instruction&0x7e000000 == 0x34000000:
		return field(5, 19), true
	case instruction&0x7e000000 == 0x36000000:
		return field(5, 14), true
	}
	return 0, false
}

func arm64MayJumpBackTo(code []byte, offset int) bool {
	for at := 0; at+arm64InstructionBytes <= len(code); at += arm64InstructionBytes {
		if distance, direct := arm64Branch(binary.LittleEndian.Uint32(code[at:])); direct && at+distance > 0 && at+distance <= offset {
			return true
		}
	}
	return false
}

// arm64SecondInstruction returns 0 unless every call reaches the second instruction.
func arm64SecondInstruction(code []byte) int {
	if len(code) < 2*arm64InstructionBytes {
		return 0
	}
	first := binary.LittleEndian.Uint32(code)
	if _, direct := arm64Branch(first); direct || first&0xfe000000 == 0xd6000000 { // br, blr, ret
		return 0
	}
	return arm64InstructionBytes
}
