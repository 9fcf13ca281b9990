package library

import (
	"encoding/hex"
	"strings"
	"testing"
)

func machineCode(t *testing.T, spacedHex string) []byte {
	t.Helper()
	code, err := hex.DecodeString(strings.ReplaceAll(spacedHex, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return code
}

func TestProbeOffset(t *testing.T) {
	for _, c := range []struct {
		name, code string
		want       int
	}{
		{"push first", "55 4889e5 5d c3", 0},
		{"endbr64, push %r12", "f30f1efa 4154 415c c3", 4},
		{"load, test, jne", "488b0500000000 4885ff 7501 c3 c3", 10},
		{"near jump", "4885ff 0f8400000000 c3", 3},
		{"tail call", "31c0 e900100000", 2},
		{"an argument is moved first", "4889f7 7400 c3", 0},
		{"an argument is narrowed first", "89f6 7400 c3", 0},
		{"the stack pointer moves first", "4883ec08 7400 c3", 0},
		{"the frame pointer changes first", "4889fd 7400 c3", 0},
		{"memory is written first", "488907 7400 c3", 0},
		{"an indirect jump, as in ROCr", "488b0500000000 ff6010", 0},
		{"a return before any branch", "31c0 c3 90", 0},
		{"the branch loops to itself", "31c0 8b07 85c0 74fa c3", 0},
		{"a later branch comes back", "31c0 7402 ebfc c3", 0},
		{"the function calls itself", "31c0 7402 ebfa c3", 2},
		{"the rest cannot be decoded", "31c0 7400 0f", 0},
	} {
		if got := probeOffset(machineCode(t, c.code)); got != c.want {
			t.Errorf("%s: the probe is at %d, want %d", c.name, got, c.want)
		}
	}
}

func TestPastReturn(t *testing.T) {
	for _, c := range []struct {
		name, code string
		want       int
	}{
		{"test, jne", "85c0 7500", 2},
		{"kept in a register", "89c3 85c0 7400", 4},
		{"kept in a variable, as without optimisation", "8945fc 837dfc00 7400", 7},
		{"the next call is prepared", "488b7c2408 e800000000", 5},
		{"a jump", "eb00", 0},
		{"the result is overwritten", "31c0 7400", 0},
		{"its low byte is", "b001 7400", 0},
		{"the stack is popped", "4883c420 85c0 7400", 0},
		{"what the call stored may be overwritten", "48c7450000000000 7400", 0},
		{"a return", "c3 90", 0},
	} {
		if got := PastReturn(machineCode(t, c.code)); got != c.want {
			t.Errorf("%s: the probe is at %d, want %d", c.name, got, c.want)
		}
	}
}

func FuzzProbeOffset(f *testing.F) {
	f.Add([]byte("\xf3\x0f\x1e\xfa\x48\x85\xff\x74\x00\xc3"))
	f.Fuzz(func(t *testing.T, code []byte) {
		if offset := probeOffset(code); offset != 0 && !isEmulated(code[offset:]) {
			t.Errorf("the probe moved to %d for nothing", offset)
		}
	})
}
