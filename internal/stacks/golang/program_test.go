package golang

import (
	"os"
	"reflect"
	"runtime"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/stacks/fixture"
)

func TestOwnTableAgreesWithTheRuntime(t *testing.T) {
	file := fixture.Parse(fixture.Read(t, os.Args[0]))
	table, err := Open(file)
	if err != nil {
		t.Fatal(err)
	}
	pc, wantFile, wantLine, _ := runtime.Caller(0)
	wantFunction := runtime.FuncForPC(pc).Name()
	bias := uint64(reflect.ValueOf(TestOwnTableAgreesWithTheRuntime).Pointer()) - table.Address(wantFunction)
	if function, file, line := table.Lookup(uint64(pc) - bias); function != wantFunction || file != wantFile || line != wantLine {
		t.Errorf("got %s %s:%d, want %s %s:%d", function, file, line, wantFunction, wantFile, wantLine)
	}
	if found, err := Detect(file); err != nil || found.TLSG != -8 {
		t.Errorf("got %+v and %v, want g just below the thread pointer", found, err)
	}
}

func FuzzTable(f *testing.F) {
	f.Add([]byte{0, 0, 0, 0, 16, 0, 0, 0, 64, 0, 0, 0, 0, 0, 0, 0, 47: 0}, []byte{0, 2, 8, 4, 8, 0}, uint64(9))
	f.Fuzz(func(t *testing.T, functions, data []byte, address uint64) {
		table := Table{names: data, units: data, files: data, values: data, functions: functions, count: len(functions) / 8}
		table.end(table.Address("main"))
		new(Runtime).readOffsets(func(string) []byte { return data })
		if _, _, line := table.Lookup(address); line < 0 {
			t.Errorf("got line %d", line)
		}
	})
}
