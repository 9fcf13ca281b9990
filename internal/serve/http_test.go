package serve

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
)

func TestStalledConnectionsDoNotHoldUpHealth(t *testing.T) {
	s, _ := newTestServer(t, time.Minute, 1<<20)
	server := httptest.NewUnstartedServer(nil)
	server.Config = s.newHTTPServer()
	server.Config.ReadTimeout = 0 // so that nothing but eviction can make room
	server.Start()
	defer server.Close()
	var stalled []net.Conn
	for range 3 * maxConnections {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		must(t, err)
		defer conn.Close()
		stalled = append(stalled, conn)
	}
	s.send(events.Event{})
	response, err := server.Client().Get(server.URL + "/healthz")
	must(t, err)
	defer response.Body.Close()
	if _, err := stalled[0].Read(make([]byte, 1)); response.StatusCode != http.StatusOK || !errors.Is(err, io.EOF) {
		t.Errorf("status %d, and the oldest connection has %v", response.StatusCode, err)
	}
}

func TestHealthFollowsTheTracer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := newTestServer(t, time.Minute, 1<<20)
		expect := func(want int) {
			t.Helper()
			response := httptest.NewRecorder()
			if s.health(response, nil); response.Code != want {
				t.Errorf("status %d, want %d", response.Code, want)
			}
		}
		expect(http.StatusOK)
		time.Sleep(stalledAfter + time.Second)
		expect(http.StatusServiceUnavailable)
		s.send(events.Event{})
		expect(http.StatusOK)
	})
}
