package findings_test

import _ "github.com/gpumemtop/gpumemtop/internal/apis/registry" // which says whose frames are whose
