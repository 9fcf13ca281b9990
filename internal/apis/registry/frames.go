package registry

import "github.com/gpumemtop/gpumemtop/internal/stacks/origin"

func init() { origin.Know(APIs) }
