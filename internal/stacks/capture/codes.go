package capture

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/source/probes"
	"github.com/gpumemtop/gpumemtop/internal/stacks/cpython"
)

// maxCodeBytes is room for some 30,000 Python functions.
const maxCodeBytes = 16 << 20

// codes holds the Python code objects that the probes have sent, by process and identity.
// When it is full the probes are told to send them anew, and the old ones serve the
// records that are already in the ring.
type codes struct {
	current, old map[uint32]map[uint64]*cpython.Code
	bytes        int
	resend       func()
}

func (c *codes) find(process uint32, id uint64) *cpython.Code {
	if code := c.current[process][id]; code != nil {
		return code
	}
	return c.old[process][id]
}

// add replaces a code object and never changes one, since samples point to them.
func (c *codes) add(record *probes.BpfStackText, data []byte) {
	const entryBytes, widestChar = 64, 4
	if c.current == nil || c.bytes > maxCodeBytes {
		c.resend()
		c.old, c.current, c.bytes = c.current, map[uint32]map[uint64]*cpython.Code{}, 0
	}
	process := record.Header.Process
	code := cpython.Code{FirstLine: int(record.FirstLine), Globals: record.Globals}
	if known := c.find(process, record.Code); known != nil {
		code = *known
	}
	switch probes.BpfPythonPart(record.Part) {
	case probes.BpfPythonPartPYTHON_NAME:
		code.Name = cpython.Text(data, int(min(record.CharBytes, widestChar)))
	case probes.BpfPythonPartPYTHON_FILE:
		code.File = cpython.Text(data, int(min(record.CharBytes, widestChar)))
	case probes.BpfPythonPartPYTHON_LINES:
		if int(record.Offset) == len(code.Lines) { // two threads may both send it
			code.Lines = slices.Concat(code.Lines, data)
		}
	}
	if c.current[process] == nil {
		c.current[process] = map[uint64]*cpython.Code{}
	}
	c.current[process][record.Code] = &code
	c.bytes += entryBytes + len(data)
}

func (c *codes) forget(process uint32) {
	delete(c.current, process)
	delete(c.old, process)
}
