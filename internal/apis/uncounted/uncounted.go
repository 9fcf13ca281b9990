// Package uncounted lists the APIs that take GPU memory and that we do not count, so that
// a process that uses one is never shown as exact. To link one is not to use it.
//
// Each is known by the few calls that any use must begin with, which keeps hooks out of
// a program's loop.
package uncounted

import "github.com/gpumemtop/gpumemtop/internal/apis"

// APIs give only gaps.
var APIs = []*apis.API{
	egl,
	// The usual way to make a GLX context is no export, but one of these makes it current.
	api("glx", "OpenGL", "libGLX", "glXMakeCurrent", "glXMakeContextCurrent"),
	api("gbm", "GBM buffers", "libgbm", "gbm_bo_create", "gbm_bo_create_with_modifiers", "gbm_bo_create_with_modifiers2"),
	api("vaapi", "VA-API video surfaces", "libva", "vaCreateSurfaces"),
	api("vdpau", "VDPAU video surfaces", "libvdpau", "vdp_device_create_x11"),
	api("nvdec", "NVDEC video surfaces", "libnvcuvid", "cuvidCreateDecoder"),
	api("nvenc", "NVENC video surfaces", "libnvidia-encode", "NvEncodeAPICreateInstance"),
}

func api(name, what, library string, symbols ...string) *apis.API {
	return &apis.API{
		Name: name, Signature: symbols, Library: apis.Library{Names: []string{library}}, Hooks: apis.BlindSpots(what, symbols...),
	}
}
