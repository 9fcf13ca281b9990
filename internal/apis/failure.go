package apis

import (
	"math"
	"math/bits"

	"github.com/gpumemtop/gpumemtop/events"
)

// TooLarge reports whether no free memory could have met a request: its size is a negative
// number in disguise, or above the most that one object may have, where that is known.
func TooLarge(size, limit uint64) bool { return size > math.MaxInt64 || limit != 0 && size > limit }

// Lack describes a request for storage of a kind that a runtime refused for lack of memory.
func Lack(errorName string, kind events.Kind, size, limit uint64) *events.Failure {
	failure := &events.Failure{Error: errorName}
	switch {
	case TooLarge(size, limit):
		failure.TooLarge, failure.Limit = true, limit
	case kind == events.KindHost:
		failure.Host = true
	case kind == events.KindUnknown:
		failure.Unsure = true
	default:
		failure.OutOfMemory = true
	}
	return failure
}

// Product multiplies the factors of a size. A result too large for 64 bits is the largest that fits.
func Product(factors ...uint64) uint64 {
	result := uint64(1)
	for _, factor := range factors {
		overflow, low := bits.Mul64(result, factor)
		if result = low; overflow != 0 {
			result = math.MaxUint64
		}
	}
	return result
}
