package findings_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// simulation is one program of the corpus. Its seed sets its speed, its noise and its sizes.
type simulation struct {
	scripted.Process
	*rand.Rand
	other   scripted.Process // the line of its unrelated work
	pace    time.Duration
	scratch int // the most buffers that a step makes and frees on the side
	rounds  int
	held    []scripted.Object
}

func newSimulation(seed uint64) *simulation {
	p, random := start(), rand.New(rand.NewPCG(seed, 16))
	s := &simulation{Process: p.Line(1), other: p.Line(2), Rand: random, scratch: []int{0, 0, 1, 3, 12}[random.IntN(5)]}
	s.pace = []time.Duration{5 * ms, 40 * ms, time.Second, 30 * time.Second}[s.IntN(4)]
	s.rounds = []int{s.between(20, 60), s.between(60, 200), s.between(200, 500)}[s.IntN(3)]
	s.Wait(time.Duration(s.IntN(5000)) * ms)
	return s
}

func (s *simulation) between(low, high int) int { return low + s.IntN(high-low+1) }
func (s *simulation) make() scripted.Object     { return s.Buffer(uint64(s.between(1, 64)) << 14) }
func (s *simulation) keep()                     { s.held = append(s.held, s.make()) }

// step ends a round, at an uneven pace and with a stall now and then.
func (s *simulation) step() {
	if s.scratch > 0 {
		s.work(s.between(1, s.scratch))
	}
	pause := time.Duration(float64(s.pace) * (0.5 + s.Float64()))
	if s.IntN(50) == 0 {
		pause *= 40
	}
	s.Wait(pause)
}

func (s *simulation) work(buffers int) {
	for range buffers {
		s.other.Release(s.other.Buffer(4096))
	}
}

func (s *simulation) repeat(rounds int, round func(i int)) {
	for i := range rounds {
		round(i)
		s.step()
	}
}

// busy is repeat for rounds that each make some call.
func (s *simulation) busy(rounds int, round func(i int)) {
	s.repeat(rounds, func(i int) { s.work(1); round(i) })
}

func (s *simulation) freeAll() {
	s.Release(s.held...)
	s.held = nil
}

// end pauses, and leaves what is still held to a runtime's shutdown, or to nobody.
func (s *simulation) end(pause time.Duration) {
	s.Wait(pause)
	if s.IntN(2) == 0 {
		shuttingDown(s.Process).Release(s.held...)
	}
	s.Exit()
}

var leakyShapes = map[string]func(*simulation){
	"each step": func(s *simulation) { s.repeat(s.rounds, func(int) { s.keep() }) },
	"every few steps": func(s *simulation) {
		every := s.between(2, 40)
		s.repeat(every*s.between(8, 25), func(i int) {
			if s.keep(); i%every != 0 {
				s.Release(s.held[len(s.held)-1])
				s.held = s.held[:len(s.held)-1]
			}
		})
	},
	"on an error path": func(s *simulation) {
		odds := s.between(2, 20)
		s.repeat(odds*s.between(15, 50), func(int) {
			if buffer := s.make(); s.IntN(odds) == 0 {
				s.held = append(s.held, buffer)
			} else {
				s.Release(buffer)
			}
		})
	},
	"a burst in each epoch": func(s *simulation) {
		size, steps := s.between(3, 60), s.between(1, 40)
		for range s.between(4, 12) {
			for range size {
				s.keep()
			}
			s.repeat(steps, func(int) {})
		}
	},
	"amid churn at the same line": func(s *simulation) {
		width, every := s.between(2, 60), s.between(1, 5)
		s.repeat(max(s.rounds, 12*every), func(i int) {
			var batch []scripted.Object
			for range s.between(1, width) {
				batch = append(batch, s.make())
			}
			if i%every == 0 {
				s.held, batch = append(s.held, batch[0]), batch[1:]
			}
			s.Release(batch...)
		})
	},
	"from ever new stacks": func(s *simulation) {
		s.repeat(s.rounds, func(i int) {
			s.held = append(s.held, s.At(source("walk", "/src/tree.c", 7), source("walk", "/src/tree.c", 9),
				source("main", "/src/main.c", 1)).Buffer(mib))
		})
	},
	"after a set-up at the same line": func(s *simulation) {
		for range s.between(5, s.rounds/2) {
			s.keep()
		}
		s.busy(s.rounds, func(int) { s.keep() })
	},
	"from halfway on": func(s *simulation) {
		s.repeat(s.between(1, 2*s.rounds), func(int) { s.Release(s.make()) })
		s.repeat(s.rounds, func(int) { s.keep() })
	},
	"and then an evaluation": func(s *simulation) {
		s.busy(s.rounds, func(int) { s.keep() })
		s.busy(s.between(1, s.rounds*2/3), func(int) {})
	},
	"one array that is extended": func(s *simulation) {
		s.held = []scripted.Object{s.Buffer(mib)}
		s.repeat(s.rounds, func(i int) {
			longer := s.Buffer(uint64(i+2) * mib)
			s.Release(s.held[0])
			s.held[0] = longer
		})
	},
	"handles": func(s *simulation) {
		s.repeat(s.rounds, func(int) { s.held = append(s.held, s.Handle(scripted.Queue)) })
	},
}

var healthyShapes = map[string]func(*simulation){
	"a load that it frees itself": func(s *simulation) {
		s.repeat(s.rounds, func(int) { s.keep() })
		s.Wait(time.Duration(s.IntN(3000)) * ms)
		s.freeAll()
	},
	"a load, and then work": func(s *simulation) {
		weights := s.between(8, 60)
		s.repeat(weights, func(int) { s.keep() })
		s.busy(weights*s.between(2, 10), func(int) {})
	},
	"a set-up in one go": func(s *simulation) {
		for range s.between(8, 100) {
			s.keep()
		}
		s.repeat(s.IntN(20), func(int) {})
	},
	"a cache that fills up": func(s *simulation) {
		filled := make([]bool, s.between(10, 150))
		s.busy(len(filled)*s.between(4, 10), func(int) {
			if key := s.IntN(len(filled)); !filled[key] {
				filled[key] = true
				s.keep()
			}
		})
	},
	"a cache that evicts": func(s *simulation) {
		room := s.rounds * s.between(10, 70) / 100
		s.repeat(s.rounds, func(int) {
			if s.keep(); len(s.held) > room {
				s.Release(s.held[0])
				s.held = s.held[1:]
			}
		})
	},
	"a queue whose depth wanders": func(s *simulation) {
		room := s.between(4, 12)
		s.repeat(200+4*s.rounds, func(int) {
			if len(s.held) < room && (len(s.held) == 0 || s.IntN(2) == 0) {
				s.keep()
			} else {
				s.Release(s.held[0])
				s.held = s.held[1:]
			}
		})
	},
	"batches that are flushed": func(s *simulation) {
		size := s.between(3, s.rounds/2)
		s.repeat(s.rounds, func(int) {
			if s.keep(); len(s.held) >= size {
				s.freeAll()
			}
		})
	},
	"ever longer batches": func(s *simulation) {
		activations := s.Line(3)
		s.repeat(s.rounds, func(i int) {
			size := uint64(i+1) << 16
			batch := s.Buffer(size)
			s.freeAll()
			s.held = []scripted.Object{batch}
			activations.Release(activations.Buffer(uint64(s.between(6, 12)) * size))
		})
	},
	"a few buffers of changing size": func(s *simulation) {
		for range s.between(1, 10) {
			s.keep()
		}
		s.repeat(s.rounds, func(int) {
			slot, fresh := s.IntN(len(s.held)), s.make()
			s.Release(s.held[slot])
			s.held[slot] = fresh
		})
	},
	"phases that each clean up": func(s *simulation) {
		for phase := range s.between(2, 5) {
			s.Process = s.Line(10 + phase)
			s.repeat(s.between(5, s.rounds), func(int) { s.keep() })
			s.freeAll()
		}
	},
	"a few results at the end of a long run": func(s *simulation) {
		s.busy(200+s.rounds, func(int) {})
		for range s.between(8, 20) {
			s.keep()
			s.Wait(5 * ms)
		}
	},
}

func grows(shape func(*simulation), seed uint64, pause time.Duration) bool {
	s := newSimulation(seed)
	shape(s)
	s.end(pause)
	return slices.ContainsFunc(viewOf(s.Process).Processes[0].Sites, func(site snapshot.Site) bool { return site.Grows })
}

// wrongVerdicts returns the share of the programs that get one. None may depend on a pause before the exit.
func wrongVerdicts(t *testing.T, shapes map[string]func(*simulation), leaky bool) float64 {
	t.Helper()
	const ofEachShape = 50
	wrong, seed := 0, uint64(0)
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		before := wrong
		for range ofEachShape {
			seed++
			verdict := grows(shapes[name], seed, 0)
			if verdict != leaky {
				wrong++
			}
			if seed%4 == 0 && grows(shapes[name], seed, time.Hour) != verdict {
				t.Errorf("%s, seed %d: a pause flips the verdict", name, seed)
			}
		}
		t.Logf("%3d of %d wrong: %s", wrong-before, ofEachShape, name)
	}
	return float64(wrong) / float64(ofEachShape*len(shapes))
}

func TestVerdictsOnTheCorpus(t *testing.T) {
	falseAlarms, misses := wrongVerdicts(t, healthyShapes, false), wrongVerdicts(t, leakyShapes, true)
	t.Logf("%.2f%% false alarms, %.2f%% misses", 100*falseAlarms, 100*misses)
	if falseAlarms >= 0.01 || misses >= 0.05 {
		t.Error("want under 1% false alarms, and under 5% misses")
	}
}
