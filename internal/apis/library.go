package apis

import (
	"slices"
	"strings"
)

// Library says what is known of the files that implement an API.
type Library struct {
	// Names are their usual base names, up to ".so". They explain a file that cannot be
	// read, and help to find one that is loaded already. Only exports decide what is hooked.
	Names []string

	// DeviceFile is opened before anything can be allocated, by a library that exports
	// RealExport, as no stub does. So a process without that file has allocated nothing.
	DeviceFile, RealExport string
	// Reserves is an address that the driver of DeviceFile takes at the end of its start-up. It
	// also maps that file for a context. So a process with neither mapping has allocated nothing.
	Reserves uint64

	// A library of the API that contains DispatcherText only passes calls on to vendors'
	// libraries, which export VendorExport. So a process without one has allocated nothing.
	DispatcherText, VendorExport string
	// VendorDevices maps prefixes of vendors' sonames to the DeviceFile of each.
	VendorDevices map[string]string
	// A vendor's library that contains VendorPlugin loads a file whose name begins so, before it can allocate.
	VendorPlugin string

	// StartUp are functions of which one must be called before anything can be allocated.
	StartUp []string
}

// HasName reports whether a base name is one of Names, perhaps with the hash that a
// Python wheel adds to the libraries that it carries.
func (l *Library) HasName(base string) bool {
	name, _, isLibrary := strings.Cut(base, ".so")
	if !isLibrary {
		return false
	}
	if dash := strings.LastIndexByte(name, '-'); dash > 0 && strings.Trim(name[dash+1:], "0123456789abcdef") == "" {
		name = name[:dash]
	}
	return slices.Contains(l.Names, name)
}

// Frames says which stack frames belong to an API or framework, and so not to the user.
type Frames struct {
	Modules   []string // prefixes of libraries' base names, such as "libc10"
	Functions []string // prefixes of demangled names, for code that is linked statically
	Files     []string // parts of source paths, for headers
	Packages  []string // Python packages
}
