package origin

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// The signs by which a path is known to be someone else's. They are the same on every machine.
var (
	packageFolders    = []string{"/site-packages/", "/dist-packages/", "/node_modules/"}
	standardLibrary   = []string{"/lib-dynload/", "/lib/python3", "/lib64/python3"}
	managedStandard   = []string{"node:", "./"} // how the files of Node's and Julia's own libraries begin
	systemDirectories = []string{"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "/usr/local/cuda", "/opt/rocm"}
	installedSources  = []string{
		"/usr/include/", "/pkg/mod/", "/.cargo/registry/", "/.conan2/", "/vcpkg/", "/_deps/", "/huggingface/modules/",
		"/conda-bld/", "/feedstock_root/", "/usr/local/src/conda/", "/croot/", "/spack-stage/", "/nix/store/",
		"/.julia/packages/", "/share/julia/",
	}
	generatedSources = []string{"/torchinductor_", "/torch_compile_cache/", "/.triton/", "/__autograph_generated_file",
		"/_remote_module_"}
	// libraryFolders hold installed libraries, unless those were built with debug information.
	libraryFolders = []string{"/lib/", "/lib64/", "/_MEI", "/_internal/"}

	wheelSuffix = regexp.MustCompile(`-[0-9a-f]{6,}$`)
)

// installedPackage returns the Python or Node package that a file belongs to, or "".
func installedPackage(file string) string {
	for _, folder := range packageFolders {
		if _, rest, found := strings.Cut(file, folder); found {
			return topLevel(rest)
		}
	}
	return ""
}

func topLevel(relative string) string { return relative[:strings.IndexAny(relative+"/", "/.")] }

// LibraryName turns /usr/lib/libnccl.so.2 into "nccl". It returns "" for a program.
func LibraryName(module string) string {
	name, isLibrary := strings.CutPrefix(path.Base(module), "lib")
	if !isLibrary || !strings.Contains(name, ".so") {
		return installedPackage(module)
	}
	name, _, _ = strings.Cut(name, ".")
	if strings.HasPrefix(name, "c10") {
		return "torch"
	}
	return wheelSuffix.ReplaceAllString(name, "")
}

// PublicPath keeps a file's name and, if it is installed software, the sign of that:
// /home/ana/env/lib/python3.12/site-packages/torch/nn/module.py becomes
// /site-packages/torch/module.py. A package's name stays only if it is a known framework's.
func PublicPath(file string) string {
	directory, base := path.Split(file)
	if library := installedPackage(directory); library != "" {
		if layer, name := asFramework(library, installed); layer == framework {
			return path.Join(packageFolders[0], name, base)
		}
		return path.Join(packageFolders[0], "package", base)
	}
	for _, sign := range slices.Concat(packageFolders, standardLibrary, plumbingFrames.Files, installedSources, generatedSources) {
		if strings.Contains(directory, sign) {
			return path.Join(sign, base)
		}
		if strings.HasSuffix(file, sign) && strings.Contains(sign, "/") { // a header, such as /CL/cl.hpp
			return sign
		}
	}
	for _, sign := range systemDirectories {
		if strings.HasPrefix(directory, sign) {
			return path.Join(sign, base)
		}
	}
	return base
}
