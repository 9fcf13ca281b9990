// Package cuda describes one runtime interface.
package cuda

import "github.com/gpumemtop/gpumemtop/internal/apis"

// API is the runtime interface.
var API = &apis.API{Name: "cuda", Signature: []string{"cuMemAlloc_v2"}}
