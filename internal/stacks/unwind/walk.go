package unwind

import "errors"

// MaxFrames is the most frames that a walk returns.
const MaxFrames = 1024

var (
	errTooDeep      = errors.New("the stack has too many frames")
	errLostRegister = errors.New("a frame is found through a register that was not captured")
)

// Target is a thread's stack and its process's code.
type Target interface {
	Word(address uint64) (uint64, error)
	Rule(address uint64) (*Rule, error)
}

// Registers are those of the innermost frame, just after a call has returned to it.
type Registers struct{ IP, SP, BP uint64 }

// Frame is one function's activation.
type Frame struct {
	// Address lies within the frame's current instruction: for a call, at its last byte.
	Address uint64
	SP      uint64
}

// Read is a word that a walk depended on.
type Read struct {
	Address uint64 // 0 for Registers.BP
	Value   uint64
}

// Result is what a walk found.
type Result struct {
	Frames []Frame // innermost first
	// Reads, with IP and SP, decide all the rest. Each one's address follows from
	// the values before it.
	Reads []Read
	// Err says why outer frames are missing, if they are.
	Err error
}

// location is where a register's value is. Saved ones are read only when they are
// needed, since most of them hold data that changes from call to call.
type location struct {
	kind  locationKind
	value uint64
}

type locationKind uint8

const (
	lost locationKind = iota
	known
	inMemory
	inBP
)

type walker struct {
	target    Target
	registers [registerCount]location
	reads     []Read
	err       error
}

// Walk unwinds a stack. It never guesses: it stops at the first frame that has no rule.
func Walk(target Target, start Registers) Result {
	w := walker{target: target, reads: make([]Read, 0, 64)}
	w.registers[registerIP] = location{known, start.IP}
	w.registers[registerSP] = location{known, start.SP}
	w.registers[registerBP] = location{inBP, start.BP}
	frames := make([]Frame, 0, 64)
	for interrupted := false; ; {
		frame := Frame{Address: w.register(registerIP) & addressMask, SP: w.register(registerSP)}
		if w.err != nil || frame.Address == 0 {
			break
		}
		if len(frames) == MaxFrames {
			w.fail(errTooDeep)
			break
		}
		if !interrupted {
			frame.Address--
		}
		frames = append(frames, frame)
		rule, err := target.Rule(frame.Address)
		if err != nil {
			w.fail(err)
			break
		}
		if !w.step(rule, frame.SP) {
			break
		}
		interrupted = rule.signal
	}
	return Result{Frames: frames, Reads: w.reads, Err: w.err}
}

// step moves to the caller, and returns false if there is none.
func (w *walker) step(rule *Rule, sp uint64) bool {
	caller := w.registers
	caller[registerIP] = location{}
	for _, r := range rule.registers {
		if r.target == registerIP && r.method == undefined {
			return false
		}
	}
	cfa := w.frameAddress(rule.cfa)
	if cfa <= sp && !rule.signal {
		w.fail(errMalformed)
	}
	caller[registerSP] = location{known, cfa}
	for _, r := range rule.registers {
		caller[r.target] = w.locate(r, cfa)
	}
	w.registers = caller
	return w.err == nil
}

func (w *walker) frameAddress(r recipe) uint64 {
	if r.method == isRegister {
		return w.register(r.source) + uint64(r.offset)
	}
	return w.compute(r.expression)
}

func (w *walker) locate(r recipe, cfa uint64) location {
	switch {
	case r.method == savedAtOffset:
		return location{inMemory, cfa + uint64(r.offset)}
	case r.method == isOffset:
		return location{known, cfa + uint64(r.offset)}
	case r.method == isRegister && r.source < registerCount:
		return w.registers[r.source]
	case r.method == savedAtExpression:
		return location{inMemory, w.compute(r.expression, cfa)}
	case r.method == isExpression:
		return location{known, w.compute(r.expression, cfa)}
	}
	return location{}
}

func (w *walker) register(number uint8) uint64 {
	if number >= registerCount || w.registers[number].kind == lost {
		w.fail(errLostRegister)
		return 0
	}
	register := &w.registers[number]
	switch register.kind {
	case inMemory:
		register.value = w.load(register.value)
	case inBP:
		w.reads = append(w.reads, Read{Value: register.value})
	}
	register.kind = known
	return register.value
}

func (w *walker) load(address uint64) uint64 {
	if w.err != nil {
		return 0
	}
	value, err := w.target.Word(address)
	if err != nil {
		w.fail(err)
		return 0
	}
	w.reads = append(w.reads, Read{address, value})
	return value
}

func (w *walker) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}
