package opencl_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
)

func TestUseOfOpenGLIsAGapAndLinkingIsNot(t *testing.T) {
	command := []string{testrig.Compile(t, filepath.Join(t.TempDir(), "opengl"), "testdata/opengl.c", "-lOpenCL", "-lEGL", "-lvulkan")}
	g := expect.Each(t, append(onPoCL, "LIBGL_ALWAYS_SOFTWARE=1", "MESA_SHADER_CACHE_DISABLE=true"), command, "links", "draws")
	expect.Equal(t, "peak", g.Process(t, "links").Memory.PeakBytes, 100)
	if gaps := g.Process(t, "draws", "unhooked_api").Gaps; len(gaps) == 1 && !strings.Contains(gaps[0].Detail, "OpenGL") {
		t.Errorf("the gap does not name the API: %+v", gaps)
	}
}

func TestUseOfAVideoOrDisplayLibraryIsAGap(t *testing.T) {
	named := map[string]string{
		"glXMakeCurrent": "OpenGL", "gbm_bo_create": "GBM", "vaCreateSurfaces": "VA-API", "vdp_device_create_x11": "VDPAU",
		"cuvidCreateDecoder": "NVDEC", "NvEncodeAPICreateInstance": "NVENC",
	}
	dir := t.TempDir()
	var functions []string
	for function := range named {
		functions = append(functions, function)
		testrig.Compile(t, filepath.Join(dir, function), "-shared", "-fPIC", "-DFUNCTION="+function, "testdata/uncounted.c")
	}
	g := expect.Each(t, []string{"LD_LIBRARY_PATH=" + dir}, []string{program(t, "uncounted")}, functions...)
	for function, api := range named {
		if gaps := g.Process(t, function, "unhooked_api").Gaps; len(gaps) == 1 && !strings.Contains(gaps[0].Detail, api) {
			t.Errorf("the gap of %s does not name %s: %+v", function, api, gaps)
		}
	}
}
