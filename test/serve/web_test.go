package serve_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

// writeCertificate borrows httptest's, and returns a client that trusts it.
func writeCertificate(t *testing.T, dir string) *http.Client {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	must(t, os.WriteFile(dir+"/key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	must(t, os.WriteFile(dir+"/crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600))
	return lender.Client()
}

func TestTLSAndPassword(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	client := writeCertificate(t, dir)
	hash, err := bcrypt.GenerateFromPassword([]byte("right"), bcrypt.MinCost)
	must(t, err)
	config := fmt.Sprintf("tls_server_config: {cert_file: crt, key_file: key}\nbasic_auth_users: {ana: %s}\n", hash)
	must(t, os.WriteFile(dir+"/web.yml", []byte(config), 0o600))
	s := startServer(t, nil, "--web.config.file", dir+"/web.yml")

	for pattern, want := range map[string]struct {
		status int
		text   string
	}{
		"https://ana:right@%s/metrics": {http.StatusOK, "gpumemtop_build_info"},
		"https://ana:right@%s/healthz": {http.StatusOK, "ok"},
		"https://ana:right@%s/other":   {http.StatusNotFound, ""},
		"https://ana:wrong@%s/metrics": {http.StatusUnauthorized, ""},
		"https://%s/metrics":           {http.StatusUnauthorized, ""},
		"http://%s/metrics":            {http.StatusBadRequest, "HTTPS"},
	} {
		if status, body := get(t, client, fmt.Sprintf(pattern, s.address)); status != want.status || !strings.Contains(body, want.text) {
			t.Errorf("%s: got %d %.80q, want %+v", pattern, status, body, want)
		}
	}
}

func TestUnitIsValid(t *testing.T) {
	t.Parallel()
	unit := t.TempDir() + "/gpumemtop.service"
	must(
		t,
		os.WriteFile(
			unit,
			[]byte(strings.ReplaceAll(read(t, deployed("gpumemtop.service")), "/usr/bin/gpumemtop", testrig.Binary(t))),
			0o644,
		),
	)
	// An unknown setting is only a warning.
	if result := testrig.Finish(
		t,
		exec.Command("systemd-analyze", "verify", "--man=no", unit),
	); result.Status != 0 ||
		strings.Contains(result.Stderr, "gpumemtop") {
		t.Errorf("got %+v", result)
	}
}

func TestObserverLinksOnlyLibc(t *testing.T) {
	for line := range strings.Lines(testrig.Must(t, exec.Command("objdump", "-p", testrig.Binary(t)))) {
		if fields := strings.Fields(line); len(fields) == 2 && fields[0] == "NEEDED" && fields[1] != "libc.so.6" {
			t.Errorf("gpumemtop needs %s", fields[1])
		}
	}
}
