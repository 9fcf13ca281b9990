package unwind

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/stacks/cursor"
	"github.com/gpumemtop/gpumemtop/internal/stacks/fixture"
)

var registerNames = strings.Fields("rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 ra")

// inReadelfWords writes a rule's column as `readelf --debug-dump=frames-interp` does.
func inReadelfWords(rule *Rule, column string) string {
	if column == "CFA" {
		if rule.cfa.method == isExpression {
			return "exp"
		}
		return fmt.Sprintf("%s%+d", registerNames[rule.cfa.source], rule.cfa.offset)
	}
	for _, r := range rule.registers {
		switch {
		case registerNames[r.target] != column:
		case r.method == savedAtOffset:
			return fmt.Sprintf("c%+d", r.offset)
		case r.method == savedAtExpression:
			return "exp"
		case r.method == isRegister:
			return fmt.Sprintf("r%d", r.source)
		}
	}
	return "u"
}

func TestEveryRowOfLibcAgreesWithReadelf(t *testing.T) {
	libc := strings.TrimSpace(fixture.Shell(t, ".", "gcc -print-file-name=libc.so.6"))
	file := fixture.Parse(fixture.Read(t, libc))
	var columns []string
	var end uint64
	rows := 0
	for line := range strings.Lines(fixture.Shell(t, ".", "readelf --debug-dump=no-follow-links,frames-interp "+libc)) {
		fields := slices.DeleteFunc(strings.Fields(line), func(field string) bool { return field[0] == '(' })
		switch {
		case len(fields) < 3 || fields[1] == "ZERO":
		case len(fields) > 3 && (fields[3] == "FDE" || fields[3] == "CIE"):
			_, last, _ := strings.Cut(fields[len(fields)-1], "..")
			end, _ = strconv.ParseUint(last, 16, 64)
		case fields[0] == "LOC":
			columns = fields
		case len(fields) == len(columns):
			address, err := strconv.ParseUint(fields[0], 16, 64)
			if err != nil || address >= end {
				continue
			}
			rule, err := Find(file, address)
			if err != nil {
				t.Fatalf("%#x: %v", address, err)
			}
			for i := 1; i < len(columns); i++ {
				if got := inReadelfWords(rule, columns[i]); got != fields[i] {
					t.Fatalf("%#x: %s is %s, want %s", address, columns[i], got, fields[i])
				}
			}
			rows++
		}
	}
	if rows < 10000 {
		t.Errorf("only %d rows were compared", rows)
	}
	if _, err := Find(file, 1<<30); !errors.Is(err, ErrNoRule) {
		t.Errorf("beyond the last function: %v", err)
	}
}

// sameRule is a stack whose words are their own addresses plus 64, under one rule.
type sameRule struct{ rule *Rule }

func (sameRule) Word(address uint64) (uint64, error) { return address + 64, nil }
func (s sameRule) Rule(uint64) (*Rule, error)        { return s.rule, nil }

func TestWalkReadsASavedRegisterOnlyWhenItLeadsToACaller(t *testing.T) {
	saved := []recipe{{method: savedAtOffset, target: registerBP, offset: -16},
		{method: savedAtOffset, target: registerIP, offset: -8}}
	start := Registers{IP: 1, SP: 0x1000, BP: 0x1100}
	for name, test := range map[string]struct {
		base uint8
		want []Read
	}{
		"by sp": {registerSP, []Read{{0x1008, 0x1048}, {0x1018, 0x1058}}},
		"by bp": {registerBP, []Read{{0, 0x1100}, {0x1108, 0x1148}, {0x1100, 0x1140}, {0x1148, 0x1188}}},
	} {
		result := Walk(sameRule{&Rule{cfa: recipe{method: isRegister, source: test.base, offset: 16}, registers: saved}}, start)
		if got := result.Reads[:len(test.want)]; !slices.Equal(got, test.want) || !errors.Is(result.Err, errTooDeep) {
			t.Errorf("%s: read %x and ended with %v, want %x", name, got, result.Err, test.want)
		}
	}
}

func FuzzFind(f *testing.F) {
	data := fixture.Read(f, fixture.Library(f, "-s", "")+"/lib.so")
	f.Add(data, fixture.Parse(data).Exports("exported")["exported"]+5)
	f.Fuzz(func(t *testing.T, data []byte, address uint64) {
		if file := fixture.Parse(data); file != nil {
			if rule, err := Find(file, address); (rule == nil) == (err == nil) {
				t.Errorf("got %v and %v", rule, err)
			}
		}
	})
}

func FuzzInstructions(f *testing.F) {
	f.Add([]byte{cfaDefine, 7, 8, cfaOffset | 16, 1, cfaAdvance | 1, cfaRemember, cfaDefineOffset, 16, cfaRecall})
	f.Add([]byte{cfaDefineExpression, 4, opRegister0 + 7, 0xa0, 1, opDeref, cfaExpression, 16, 2, opRegister0 + 7, 8})
	f.Fuzz(func(t *testing.T, program []byte) {
		rule, err := evaluate(&common{codeAlignment: 1, dataAlignment: -8, program: new(cursor.Cursor)},
			&cursor.Cursor{Data: program}, 100)
		if err != nil {
			return
		}
		if result := Walk(sameRule{rule}, Registers{1, 0x1000, 0x1100}); len(result.Frames) == 0 || len(result.Frames) > MaxFrames {
			t.Errorf("got %d frames", len(result.Frames))
		}
	})
}
