package workload

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/workload/cl"
)

// mix is the references that the random scenario holds. It never has more than
// mixLimit, which bounds its memory.
type mix struct {
	*run
	held    []*cl.Object
	buffers map[*cl.Object]bool // those in held that can have sub-buffers
}

const mixLimit = 48

func random(r *run) {
	const stepsPerRound = 8
	r.open()
	m := &mix{run: r, buffers: map[*cl.Object]bool{}}
	for r.nextRound() {
		for range stepsPerRound {
			if r.random.IntN(mixLimit) < len(m.held) {
				m.drop()
			} else if object := m.add(); object != nil {
				m.held = append(m.held, object)
			}
		}
	}
	for len(m.held) > 0 {
		m.drop()
	}
	r.close()
}

// size is as often in kilobytes as in megabytes.
func (m *mix) size() uint64 { return 1 + m.random.Uint64N(1<<(10+m.random.IntN(14))) }

func (m *mix) add() *cl.Object {
	var some *cl.Object
	if len(m.held) > 0 {
		some = m.held[m.random.IntN(len(m.held))]
	}
	switch choice := m.random.IntN(6); {
	case choice == 0 && some != nil && !some.Managed:
		m.check(m.Retain(some))
		return some
	case choice == 1 && m.buffers[some]:
		origin := m.random.Uint64N(some.Size()) / m.Alignment * m.Alignment
		return m.filled(m.SubBuffer(some, origin, 1+m.random.Uint64N(some.Size()-origin)))
	case choice == 2 && m.Images:
		return m.image(cl.Usual, shapes[m.random.IntN(len(shapes))], formats[m.random.IntN(len(formats))], nil)
	case choice == 3 && m.SVM:
		return m.filled(m.AllocateSVM(m.context, m.size()))
	}
	buffer := m.buffer(m.size())
	m.buffers[buffer] = true
	return buffer
}

func (m *mix) drop() {
	i := m.random.IntN(len(m.held))
	object := m.held[i]
	if m.held = slices.Delete(m.held, i, i+1); !slices.Contains(m.held, object) {
		delete(m.buffers, object)
	}
	m.release(object)
}
