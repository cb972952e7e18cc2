package web

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxBodyBytes = 64 << 10
	policy       = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

var errNeedsLogin = errors.New("beyond loopback, --allow-writes and --show-records need a login: " +
	"give --web.config.file a file with basic_auth_users, or one that requires client certificates from its client_ca_file; " +
	"or, if a proxy does the login, give --user-header and --trusted-proxy")

// security is the part of the web configuration file that decides what may be offered. The toolkit enforces it.
type security struct {
	Users map[string]string `yaml:"basic_auth_users"`
	TLS   struct {
		Cert         string `yaml:"cert"`
		CertFile     string `yaml:"cert_file"`
		ClientAuth   string `yaml:"client_auth_type"`
		ClientCA     string `yaml:"client_ca"`
		ClientCAFile string `yaml:"client_ca_file"`
	} `yaml:"tls_server_config"`
}

func readSecurity(path string) (s security, err error) {
	if path == "" {
		return s, nil
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = yaml.Unmarshal(data, &s)
	}
	return s, err
}

func (s security) hasTLS() bool { return s.TLS.Cert != "" || s.TLS.CertFile != "" }
func (s security) hasLogin() bool {
	return len(s.Users) > 0 || s.TLS.ClientAuth == "RequireAndVerifyClientCert" && s.hasClientCA()
}

// hasClientCA is false if clients are checked against the system's authorities, from which anyone can get a certificate.
func (s security) hasClientCA() bool { return s.TLS.ClientCA != "" || s.TLS.ClientCAFile != "" }

// visitor returns who has logged in, if anyone, for a request that changes or shows data. It reads
// the file each time, as the toolkit does, so that removing its users does not let everyone in.
func (s *Server) visitor(r *http.Request) (string, error) {
	security, err := readSecurity(s.ConfigFile)
	if err != nil {
		return "", err
	}
	if user := s.proxyUser(r); user != "" {
		return user, nil
	}
	if user, _, ok := r.BasicAuth(); ok && security.Users[user] != "" {
		return user, nil
	}
	if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 && security.hasClientCA() {
		return r.TLS.VerifiedChains[0][0].Subject.String(), nil
	}
	if s.UserHeader != "" {
		return "", problem(http.StatusForbidden, "This needs a login",
			"No trusted proxy named one user in "+s.UserHeader+". Come through the proxy, or check --user-header and --trusted-proxy.")
	}
	if !s.loopback {
		return "", problem(http.StatusForbidden, "This needs a login", errNeedsLogin.Error())
	}
	return "", nil
}

func (s *Server) checkLogin(security security) error {
	switch {
	case s.loopback || len(s.TrustedProxies) > 0:
	case s.UserHeader != "":
		return errors.New("beyond loopback anyone could send --user-header: name the proxy's address with --trusted-proxy")
	case (s.AllowWrites || s.ShowRecords) && !security.hasLogin():
		return errNeedsLogin
	}
	return nil
}

func (s *Server) expectedHosts() []string {
	hosts := append([]string{"localhost", s.Address, s.external.host}, s.ExtraHosts...)
	if own, err := os.Hostname(); err == nil && !s.loopback {
		hosts = append(hosts, own)
	}
	for i, host := range hosts {
		hosts[i] = hostName(host)
	}
	return hosts
}

func hostName(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

// expects reports whether a Host header names this server. It guards against DNS rebinding.
func (s *Server) expects(host string) bool {
	name := hostName(host)
	if ip := net.ParseIP(name); ip != nil && (ip.IsLoopback() || !s.loopback) {
		return true
	}
	return name != "" && slices.Contains(s.hosts, name)
}

// isForeign reports whether another site made the browser send r. Following a link from one, such as
// an alert's, is allowed.
func (s *Server) isForeign(r *http.Request) bool {
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin", "none":
		return false
	case "": // not a browser, or one that does not say over plain HTTP
		origin, err := url.Parse(r.Header.Get("Origin"))
		return err != nil || r.Header.Get("Origin") != "" && origin.Host != r.Host && originOf(origin) != s.external.origin
	}
	return r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Dest") != "document"
}

func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		switch {
		case !s.expects(r.Host):
			http.Error(w, fmt.Sprintf("The host name %q is not expected. If it is right, give it in --external-url, or add it with --http-host.", hostName(r.Host)), http.StatusForbidden)
		case s.isForeign(r):
			http.Error(w, "Requests from other origins are refused. Behind a proxy, give the address that people use with --external-url.", http.StatusForbidden)
		default:
			r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
			next.ServeHTTP(w, r)
		}
	})
}
