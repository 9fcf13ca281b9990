package uncounted

import (
	"path"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// egl needs more than a blind spot, since NVIDIA's Vulkan driver makes an EGL context for its own use.
var egl = &apis.API{
	Name:      "egl",
	Signature: []string{"eglCreateContext"},
	Library:   apis.Library{Names: []string{"libEGL"}},
	Hooks: []apis.Hook{
		{
			Symbol: "eglCreateContext", When: apis.AtEntry,
			Values: []apis.Value{{From: apis.FromReturnAddress, Width: 8}}, Blob: apis.Blob{Kind: apis.FileNameBlob},
		},
		{Symbol: "eglGetProcAddress", Success: apis.ResultNonZero, LookUp: apis.LookUp{NameArg: 1, OnlyExports: true}},
	},
	NewFramework: func(process apis.Process, _ apis.Runtimes) apis.Translator { return &eglTranslator{process: process} },
}

var driverLibraries = []string{"libnvidia-", "libEGL_nvidia", "libGLX_nvidia"}

type eglTranslator struct {
	process  apis.Process
	declared bool
}

func (t *eglTranslator) Translate(call *apis.Call, out *apis.Emitter) {
	if t.declared || call.Hook.LookUp.NameArg != 0 {
		return
	}
	caller := string(call.Blob)
	if caller == "" {
		caller = path.Base(t.process.FileAt(call.Values[0]))
	}
	if !slices.ContainsFunc(driverLibraries, func(prefix string) bool { return strings.HasPrefix(caller, prefix) }) {
		t.declared = true
		out.Gap(events.GapUnhookedAPI, "OpenGL")
	}
}
