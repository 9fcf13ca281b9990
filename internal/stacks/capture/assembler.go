package capture

import (
	"maps"
	"time"
	"unsafe"

	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

const (
	// Samples wait for their calls within these limits. Those of small allocations may
	// use half, and one process half of that.
	maxWaitingBytes = 32 << 20
	maxWait         = uint64(time.Minute) // its call must have been lost

	maxThreads = 256
	// threadLife is well above STACK_COPY_LIFE_NS, after which a thread sends all again.
	threadLife = uint64(5 * time.Second)
)

// CodeChange says that a process mapped code from a file. Start may be unknown, and 0.
type CodeChange struct {
	Process             uint32
	Time, Start, Length uint64
}

type threadKey struct{ process, thread uint32 }

// assembler puts records together.
type assembler struct {
	now          uint64
	threads      map[threadKey]*thread
	codes        codes
	waiting      map[uint32]*Sample // by token
	waitingBytes int
	processBytes map[uint32]int
	codeChanged  func(CodeChange)
}

func newAssembler(resendCodes func(), codeChanged func(CodeChange)) assembler {
	return assembler{
		threads: map[threadKey]*thread{}, codes: codes{resend: resendCodes},
		waiting: map[uint32]*Sample{}, processBytes: map[uint32]int{}, codeChanged: codeChanged,
	}
}

type record interface {
	probes.BpfStackHeader | probes.BpfStackBlock | probes.BpfStackFrame | probes.BpfStackText |
		probes.BpfStackSample | probes.BpfStackMapping
}

// decode leaves zero what the data is too short for.
func decode[T record](data []byte) (decoded T) {
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&decoded)), unsafe.Sizeof(decoded)), data)
	return decoded
}

func (a *assembler) add(data []byte) {
	header := decode[probes.BpfStackHeader](data)
	switch probes.BpfStackRecordKind(header.Kind) {
	case probes.BpfStackRecordKindSTACK_RECORD_BLOCK:
		block := decode[probes.BpfStackBlock](data)
		a.thread(header).addBlock(&block)
	case probes.BpfStackRecordKindSTACK_RECORD_FRAME:
		frame := decode[probes.BpfStackFrame](data)
		if t := a.thread(header); len(t.managed) < 2*maxManaged {
			t.managed = append(t.managed, Managed{frame.Code, frame.Position, a.codes.find(header.Process, frame.Code)})
		}
	case probes.BpfStackRecordKindSTACK_RECORD_TEXT:
		text := decode[probes.BpfStackText](data)
		a.codes.add(&text, data[min(int(unsafe.Offsetof(text.Bytes)), len(data)):])
	case probes.BpfStackRecordKindSTACK_RECORD_SAMPLE:
		sample := decode[probes.BpfStackSample](data)
		a.keep(a.thread(header).finish(&sample))
	case probes.BpfStackRecordKindSTACK_RECORD_MAPPING:
		mapping := decode[probes.BpfStackMapping](data)
		a.codeChanged(CodeChange{header.Process, mapping.Time, mapping.Start, mapping.Length})
	}
}

func (a *assembler) thread(header probes.BpfStackHeader) *thread {
	key := threadKey{header.Process, header.Thread}
	t := a.threads[key]
	if t == nil {
		if len(a.threads) >= maxThreads {
			a.dropIdlestThread()
		}
		t = new(thread)
		a.threads[key] = t
	}
	if t.token != header.Token { // the last sample may have been given up half way
		t.token, t.managed = header.Token, nil
	}
	t.lastSeen = a.now
	return t
}

func (a *assembler) dropIdlestThread() {
	var idlest threadKey
	oldest := a.now
	for key, t := range a.threads {
		if t.lastSeen <= oldest {
			idlest, oldest = key, t.lastSeen
		}
	}
	delete(a.threads, idlest)
}

func (a *assembler) keep(sample *Sample) {
	limit, process := maxWaitingBytes, sample.Header.Process
	if sample.Size < LargeAllocation {
		limit /= 2
	}
	a.take(sample.Header.Token)
	if a.waitingBytes < limit && a.processBytes[process] < limit/2 {
		a.waiting[sample.Header.Token] = sample
		a.waitingBytes += sample.cost
		a.processBytes[process] += sample.cost
	}
}

func (a *assembler) take(token uint32) *Sample {
	sample := a.waiting[token]
	if sample == nil {
		return nil
	}
	delete(a.waiting, token)
	process := sample.Header.Process
	a.waitingBytes -= sample.cost
	if a.processBytes[process] -= sample.cost; a.processBytes[process] == 0 {
		delete(a.processBytes, process)
	}
	return sample
}

func (a *assembler) dropWaiting(unwanted func(*Sample) bool) {
	for token, sample := range a.waiting {
		if unwanted(sample) {
			a.take(token)
		}
	}
}

func (a *assembler) expire() {
	maps.DeleteFunc(a.threads, func(_ threadKey, t *thread) bool { return t.lastSeen+threadLife < a.now })
	a.dropWaiting(func(s *Sample) bool { return s.Time+maxWait < a.now })
}

func (a *assembler) forget(process uint32) {
	maps.DeleteFunc(a.threads, func(key threadKey, _ *thread) bool { return key.process == process })
	a.codes.forget(process)
	if a.processBytes[process] > 0 {
		a.dropWaiting(func(s *Sample) bool { return s.Header.Process == process })
	}
}
