package web

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

func TestAClientCertificateIsALoginOnlyFromANamedAuthority(t *testing.T) {
	s := &Server{Options: Options{Access: Access{ConfigFile: filepath.Join(t.TempDir(), "web.yml")}}}
	verified := &http.Request{TLS: &tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{{}}}}}
	for authority, want := range map[string]bool{"": false, "client_ca_file: ca.pem": true, "client_ca: PEM": true} {
		content := "tls_server_config:\n  client_auth_type: RequireAndVerifyClientCert\n  " + authority
		if err := os.WriteFile(s.ConfigFile, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if security, err := readSecurity(s.ConfigFile); err != nil || security.hasLogin() != want {
			t.Errorf("with %q, want a login to be %t: %+v, %v", authority, want, security, err)
		}
		if _, err := s.visitor(verified); (err == nil) != want {
			t.Errorf("with %q, a request gave %v", authority, err)
		}
	}
}
