package web

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// external is the address that people use. Its zero value stands for none.
type external struct {
	url, origin, host string
	prefix            string // empty, or with a slash at its start and none at its end
}

func parseExternal(address string) (external, error) {
	if address == "" {
		return external{}, nil
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(address, "?#") {
		return external{}, errors.New("--external-url must be like https://ops.example.com/kafka-lag, with no login or query")
	}
	u.Path, u.RawPath = strings.TrimSuffix(path.Clean("/"+u.Path), "/"), ""
	return external{url: u.String(), origin: originOf(u), host: u.Host, prefix: u.Path}, nil
}

// originOf spells out the port, which a browser leaves out if it is the usual one.
func originOf(u *url.URL) string {
	usual := map[string]string{"http": "80", "https": "443"}
	return u.Scheme + "://" + net.JoinHostPort(hostName(u.Host), cmp.Or(u.Port(), usual[u.Scheme]))
}

// PublicURL is the address to give to other people.
func (s *Server) PublicURL() string { return cmp.Or(s.external.url, s.URL()) }

// ParseProxy reads an IP address, or a range of them.
func ParseProxy(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Unmap().Prefix(address.Unmap().BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return prefix, errors.New("want an IP address, or a range such as 10.0.0.0/24")
	}
	return prefix, nil
}

var headerName = regexp.MustCompile(`^[\w-]*$`)

// Check finds the mistakes that show without a file or a socket.
func (a Access) Check() error {
	switch {
	case !headerName.MatchString(a.UserHeader):
		return errors.New("--user-header takes a header's name, such as X-Forwarded-User")
	case a.UserHeader == "" && len(a.TrustedProxies) > 0:
		return errors.New("--trusted-proxy says whose --user-header is believed, so it needs that flag")
	}
	_, err := parseExternal(a.ExternalURL)
	return err
}

// proxyUser returns the user that a trusted proxy names, if any. A request from loopback to a server
// that listens beyond it is not trusted for that alone: a service mesh delivers everybody's so.
func (s *Server) proxyUser(r *http.Request) string {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	trusted := s.loopback && len(s.TrustedProxies) == 0 ||
		slices.ContainsFunc(s.TrustedProxies, func(p netip.Prefix) bool { return p.Contains(peer.Addr().Unmap().WithZone("")) })
	// Of two values, one is the client's own.
	if users := r.Header.Values(s.UserHeader); trusted && len(users) == 1 {
		return users[0]
	}
	return ""
}

// withoutPrefix serves each route under the external path and without it, as a proxy may keep it or strip it.
func (s *Server) withoutPrefix(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rest, found := strings.CutPrefix(r.URL.Path, s.external.prefix)
		if found && s.external.prefix != "" && (rest == "" || rest[0] == '/') && !s.isRoute(r) {
			r = r.Clone(r.Context())
			r.URL.Path, r.URL.RawPath = cmp.Or(rest, "/"), ""
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) isRoute(r *http.Request) bool {
	_, pattern := s.sites[0].handler.Handler(r)
	return pattern != "" && pattern != "GET /"
}
