package drivers

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
)

// pciName looks up an ID such as "1002:744C" in the system's list, if it has one.
func pciName(root, id string) string {
	vendor, device, _ := strings.Cut(strings.ToLower(id), ":")
	for _, path := range []string{"usr/share/misc/pci.ids", "usr/share/hwdata/pci.ids"} {
		if name := searchPCIList(filepath.Join(root, path), vendor, device); name != "" {
			return name
		}
	}
	return ""
}

// searchPCIList reads vendors' lines, each followed by its devices' behind a tab.
func searchPCIList(path, vendor, device string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	inVendor := false
	for lines := bufio.NewScanner(file); lines.Scan(); {
		id, name, found := strings.Cut(lines.Text(), "  ")
		switch {
		case !found || strings.HasPrefix(id, "#"):
		case !strings.HasPrefix(id, "\t"):
			inVendor = id == vendor
		case inVendor && id[1:] == device:
			return name
		}
	}
	return ""
}
