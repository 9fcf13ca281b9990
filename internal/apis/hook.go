package apis

// Limits of what the probes can capture for one call.
const (
	MaxValues       = 16
	MaxBlobBytes    = 4096
	MaxFilterValues = 8
)

// Hook is one row of an API's table: a function, and what to capture of a call.
// A library need not have every function.
type Hook struct {
	Symbol string
	// Op tells the API's own Translator what the function does.
	Op      uint8
	When    When
	Success Success
	// Values become Call.Values, in this order.
	Values []Value
	Blob   Blob
	Only   Filter
	// Quiet leaves out successful calls whose Values[0] is 0 or unread, such as
	// enqueues that return no event.
	Quiet bool
	Stack StackPolicy
	// SizeArg is the argument with the size in bytes, or 0. When stacks are scarce,
	// large allocations keep theirs.
	SizeArg uint8
	// Deep marks a hot function, hooked only on request.
	Deep bool
}

// When says at which moments a call is reported.
type When uint8

const (
	// AtReturn suits creators and queries.
	AtReturn When = iota
	// AtEntry needs no return probe. It suits functions that cannot fail, and is
	// the only safe choice for those that a C++ exception can pass through.
	AtEntry
	// AtEntryAndFailure suits releases: a second report follows only on failure.
	AtEntryAndFailure
	// AtEntryAndReturn always reports twice.
	AtEntryAndReturn
)

// Success says which results mean that a call worked.
type Success uint8

// The conventions for results.
const (
	StatusZero    Success = iota // a 32-bit status of 0
	ResultNonZero                // a handle or pointer
)

// StackPolicy says which calls have their stack taken.
type StackPolicy uint8

const (
	// NoStack takes none.
	NoStack StackPolicy = iota
	// WithStack takes one for each report at return, failures included.
	WithStack
	// RetainStack is WithStack, and turns on ReleaseStack for the calling thread.
	RetainStack
	// ReleaseStack takes one at entry. Until a thread has retained something,
	// a release ends its object's history, so the stack would be wasted.
	ReleaseStack
)

// Value says where a number of up to 64 bits lies. Arguments count from 1; the
// calling convention decides which are in registers.
type Value struct {
	From   Source
	Arg    uint8
	Width  uint8 // in bytes: 1, 2, 4 or 8
	Offset uint16
}

// Source is the way to a Value.
type Source uint8

// The sources.
const (
	FromArg             Source = iota // the argument itself
	FromMemoryAtReturn                // at argument + Offset, as the call returns
	FromResultMemory                  // at result + Offset
	FromStackPointer                  // at entry; it tells which calls lie inside which
	FromSteadyMemory                  // like FromMemoryAtReturn, but not read again while a thread passes the same pointer
	FromMemoryOnFailure               // like FromMemoryAtReturn, but meaningless after a success
)

// Arg is a 64-bit argument.
func Arg(n uint8) Value { return Value{From: FromArg, Arg: n, Width: 8} }

// Arg32 is a 32-bit argument. The upper half of its register is undefined.
func Arg32(n uint8) Value { return Value{From: FromArg, Arg: n, Width: 4} }

// Out is what argument n points to when the call returns. Prefer it for input
// structures too: probes cannot read a page that nothing has touched yet.
func Out(n uint8) Value { return Field(n, 0) }

// Field is the 64-bit field at an offset from argument n, when the call returns.
func Field(n uint8, offset uint16) Value {
	return Value{From: FromMemoryAtReturn, Arg: n, Width: 8, Offset: offset}
}

// Field32 is Field for 32 bits.
func Field32(n uint8, offset uint16) Value {
	return Value{From: FromMemoryAtReturn, Arg: n, Width: 4, Offset: offset}
}

// Blob says which bytes go with a call's first report. The zero value is none.
type Blob struct {
	Kind BlobKind
	// Value is the index in Hook.Values of the address.
	Value uint8
	// Count is the index in Hook.Values of an array's length. Size is the bytes in
	// an array's element, or in a fixed blob.
	Count uint8
	Size  uint16
}

// BlobKind is the shape of a Blob.
type BlobKind uint8

// The kinds of blob. Each is cut to MaxBlobBytes, and strings to 255 bytes.
const (
	NoBlob       BlobKind = iota
	StringBlob            // a C string, without its NUL
	FixedBlob             // Size bytes
	ArrayBlob             // Count elements
	FileNameBlob          // the base name of the file mapped at the address; empty if the address space was busy
)

// Filter limits a hook to calls where a 32-bit argument has one of a few values.
// The zero value lets all calls through.
type Filter struct {
	Arg uint8
	In  []uint32
}
