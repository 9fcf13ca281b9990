package recording

import "github.com/gpumemtop/gpumemtop/internal/host/invoker"

// Open is OpenWith with the user's own rights.
func Open(path string) (*File, error) { return OpenWith(path, invoker.OpenFile) }
