package drivers

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

type files = map[string]string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFiles(t testing.TB, root string, all files) {
	t.Helper()
	for name, content := range all {
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
}

func figure(bytes *uint64) string {
	switch {
	case bytes == nil:
		return "?"
	case *bytes%(1<<20) == 0:
		return fmt.Sprintf("%dM", *bytes>>20)
	}
	return fmt.Sprint(*bytes)
}

func lines(sample Sample) (all []string) {
	for _, d := range sample.Devices {
		all = append(all, fmt.Sprintf("%s %q %s of %s", d.Key, d.Name, figure(d.UsedBytes), figure(&d.TotalBytes)))
	}
	for _, h := range sample.Holders {
		all = append(all, fmt.Sprintf("%d holds %s on %s", h.PID, figure(h.Bytes), h.DeviceKey))
	}
	return all
}

func expect(t *testing.T, sample Sample, want ...string) {
	t.Helper()
	if got := lines(sample); !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
