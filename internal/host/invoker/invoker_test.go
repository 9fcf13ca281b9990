package invoker

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestUnderSudoRootsFilesStayClosedAndWeStayRoot(t *testing.T) {
	if testing.Short() {
		t.Skip("needs root")
	}
	secret := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SUDO_UID", "65534")
	if _, err := OpenFile(secret, os.O_RDONLY, 0); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("opening root's file as the user gave %v (this test needs root)", err)
	}
	if _, err := os.ReadFile(secret); err != nil {
		t.Errorf("our own rights are gone: %v", err)
	}
}
