package report

// known returns nil for the zero value, by which the ledger means "not known".
func known[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// orZero undoes known.
func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// convert maps a list, and never returns nil.
func convert[From, To any](list []From, one func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = one(item)
	}
	return converted
}

func atMost[T any](list []T, n int) []T { return list[:min(n, len(list))] }
