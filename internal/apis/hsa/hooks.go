// Package hsa describes one runtime interface.
package hsa

import "github.com/gpumemtop/gpumemtop/internal/apis"

// API is the runtime interface.
var API = &apis.API{Name: "hsa", Signature: []string{"hsa_memory_allocate"}}
