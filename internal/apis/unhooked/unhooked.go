// Package unhooked lists the allocators that we know and do not trace, so that a
// process that uses one is never shown as exact.
package unhooked

import "github.com/gpumemtop/gpumemtop/internal/apis"

// APIs have a signature and no hooks.
var APIs = []*apis.API{
	{Name: "Level Zero", Signature: []string{"zeMemAllocDevice"}},
	{Name: "Vulkan", Signature: []string{"vkAllocateMemory"}},
}
