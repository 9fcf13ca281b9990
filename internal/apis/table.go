package apis

import "github.com/gpumemtop/gpumemtop/events"

// Table numbers the hooks of several APIs. A row's number is what the probes know
// it by.
type Table struct {
	APIs []*API
	Rows []Row
}

// Row is one hook of a Table.
type Row struct {
	*Hook
	API int // index in Table.APIs
}

// NewTable lists the hooks of the APIs in order.
func NewTable(all ...*API) *Table {
	table := &Table{APIs: all}
	for index, api := range all {
		for i := range api.Hooks {
			table.Rows = append(table.Rows, Row{Hook: &api.Hooks[i], API: index})
		}
	}
	return table
}

// CallID is what events call a row.
func CallID(row int) events.CallID { return events.CallID(row + 1) }
