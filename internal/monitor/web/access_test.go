package web_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"example.com/tidemark/internal/monitor/web"
)

func TestNeedsItsFlagsForWritesAndRecords(t *testing.T) {
	t.Parallel()
	closed := monitored(t, []string{"billing"}, web.Access{})
	closed.Want(closed.Do("POST", "/plan?name=billing", "action=delete"), 403, "--allow-writes")
	closed.Want(closed.Do("POST", "/apply", "id=x"), 403, "--allow-writes")
	closed.Want(closed.Get("/record?name=billing&partition=orders:0"), 403, "--show-records")
	open := monitored(t, []string{"billing"}, web.Access{ShowRecords: true})
	open.Want(open.Get("/record?name=billing&partition=orders:0"), 200, "&lt;script&gt;secret")
}

func TestRefusesOtherOriginsAndHosts(t *testing.T) {
	t.Parallel()
	s := monitored(t, []string{"billing"}, web.Access{AllowWrites: true, ExtraHosts: []string{"lag.example.com"}})
	for _, header := range []string{"Origin: https://evil.example", "Origin: null", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Host: evil.example", "Host: 192.0.2.1"} {
		s.Want(s.Get("/api/v1/groups", header), 403)
		s.Want(s.Do("POST", "/plan?name=billing", "action=delete", header, "Sec-Fetch-Dest: document"), 403)
	}
	for _, header := range []string{"Origin: " + s.URL, "Sec-Fetch-Site: same-origin", "Host: LAG.example.com:443", "Host: localhost:1"} {
		s.Want(s.Get("/", header), 200)
	}
	s.Want(s.Get("/", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"), 200) // a link in an alert
	s.Want(s.Do("POST", "/plan?name=billing", "action=delete&padding="+strings.Repeat("x", 70_000)), 400, "too large")
}

func TestNeedsALoginBeyondLoopback(t *testing.T) {
	t.Parallel()
	for _, access := range []web.Access{{AllowWrites: true}, {ShowRecords: true}} {
		access.Address = "0.0.0.0:0"
		if _, err := web.Listen(web.Options{Access: access}); err == nil || !strings.Contains(err.Error(), "need a login") {
			t.Errorf("%+v gave %v", access, err)
		}
	}

	config := filepath.Join(t.TempDir(), "web.yml")
	stores, _ := filepath.Abs("../../kafkaconf/keystore/testdata")
	hash, _ := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	secured := fmt.Sprintf("tls_server_config:\n  cert_file: %s/server.pem\n  key_file: %[1]s/server.key\n", stores)
	write := func(content string) {
		if err := os.WriteFile(config, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(secured + fmt.Sprintf("basic_auth_users:\n  alice: %s\n", hash))
	s := monitored(t, []string{"billing"}, web.Access{Address: "0.0.0.0:0", AllowWrites: true, ConfigFile: config})
	authority, _ := os.ReadFile(filepath.Join(stores, "ca.pem"))
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(authority)
	s.Client.Transport.(*http.Transport).TLSClientConfig = trust

	s.Want(s.Get("/metrics"), 401)
	s.Header.Set("Authorization", "Basic YWxpY2U6c2VjcmV0")
	_, apply := s.Plan("billing", "action=reset&mode=earliest")
	s.Want(s.Do("POST", "/apply", apply), 200, "Done.")
	if history, err := s.journal.Read(); err != nil || len(history.Entries) != 1 || history.Entries[0].User != "alice" {
		t.Errorf("the journal does not name who logged in: %+v, %v", history, err)
	}
	write(secured)
	s.Want(s.Do("POST", "/plan?name=billing", "action=delete"), 403, "needs a login")
}
