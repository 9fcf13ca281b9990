package aggregate

import (
	"errors"

	"github.com/gpumemtop/gpumemtop/events"
)

// Checkpoint implements snapshot.Books.
func (b *books) Checkpoint() *events.Checkpoint { return &events.Checkpoint{} }

func (b *books) restore([]byte) error { return errors.New("checkpoints cannot be restored yet") }
