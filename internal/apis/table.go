package apis

import (
	"math"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
)

// Table numbers the hooks and types of several APIs. A row's number is what a source
// knows it by.
type Table struct {
	APIs []*API
	Rows []Row
	// Types are those of all APIs, under the numbers that events give them.
	Types []events.Type

	bySymbol map[string]int
	families []int // the rows that stand for a prefix
	// typeShifts has, for each API, what turns its own type numbers into those of Types.
	typeShifts []events.TypeID
}

// Row is one hook of a Table.
type Row struct {
	*Hook
	API int // index in Table.APIs
}

// NewTable lists the hooks of the APIs in order.
func NewTable(all ...*API) *Table {
	table := &Table{APIs: all, bySymbol: map[string]int{}, typeShifts: make([]events.TypeID, len(all))}
	for index, api := range all {
		for i := range api.Hooks {
			hook := &api.Hooks[i]
			if _, isFamily := hook.Prefix(); isFamily {
				table.families = append(table.families, len(table.Rows))
			} else {
				table.bySymbol[hook.Symbol] = len(table.Rows)
			}
			table.Rows = append(table.Rows, Row{Hook: hook, API: index})
		}
		table.typeShifts[index] = events.TypeID(len(table.Types))
		for _, objectType := range api.Types {
			objectType.ID += table.typeShifts[index]
			table.Types = append(table.Types, objectType)
		}
	}
	if len(table.Types) > math.MaxUint8 {
		panic("the APIs have more types than events.TypeID can number")
	}
	return table
}

// RowOf returns a function's own row, or else that of its family.
func (t *Table) RowOf(symbol string) (row int, ok bool) {
	if row, ok := t.bySymbol[symbol]; ok {
		return row, true
	}
	for _, row := range t.families {
		if prefix, _ := t.Rows[row].Prefix(); strings.HasPrefix(symbol, prefix) {
			return row, true
		}
	}
	return 0, false
}

// NamedLikeRuntime reports whether a file's base name is that of a library that we hook.
func (t *Table) NamedLikeRuntime(name string) bool {
	for _, api := range t.APIs {
		if api.Library.HasName(name) {
			return true
		}
	}
	return false
}

// CallID is what events call a row.
func CallID(row int) events.CallID { return events.CallID(row + 1) }
