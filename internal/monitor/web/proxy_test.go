package web_test

import (
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"example.com/tidemark/internal/monitor/web"
)

func TestServesUnderAPrefixThatAProxyKeepsOrStrips(t *testing.T) {
	t.Parallel()
	s := monitored(t, []string{"billing"}, web.Access{AllowWrites: true, ShowRecords: true, ExternalURL: "http://Ops.example.com:80/kafka-lag/"})
	s.Await("/", 200, "billing")
	for _, path := range []string{"/", "/?q=ord", "/topics", "/activity", "/group?name=billing", "/change?name=billing", "/topic?name=orders", "/record?name=billing&partition=orders:0"} {
		for _, prefix := range []string{"", "/kafka-lag"} {
			page := s.Want(s.Get(prefix+path, "Host: ops.example.com"), 200)
			for _, m := range regexp.MustCompile(`(?:href|src|action)="([^"#][^"]*)"`).FindAllStringSubmatch(page.Body, -1) {
				if !strings.HasPrefix(m[1], "/kafka-lag/") {
					t.Errorf("%s leads to %s", prefix+path, m[1])
				}
			}
		}
	}
	s.Want(s.Get("/kafka-lag"), 200, "billing")
	s.Want(s.Get("/kafka-lag/static/style.css"), 200)
	s.Want(s.Get("/kafka-lagging"), 404)
	s.Want(s.Do("POST", "/plan?name=billing", "action=delete", "Origin: http://ops.example.com"), 200, `action="/kafka-lag/apply"`)
	for _, header := range []string{"Origin: https://ops.example.com", "Origin: http://ops.example.com:81", "Origin: null", "Host: other.example.com"} {
		s.Want(s.Do("POST", "/plan?name=billing", "action=delete", header), 403, "--external-url")
	}
}

func TestBelievesTheUserHeaderOnlyFromATrustedProxy(t *testing.T) {
	t.Parallel()
	access := web.Access{AllowWrites: true, UserHeader: "X-User"}
	for _, proxies := range [][]netip.Prefix{nil, {netip.MustParsePrefix("127.0.0.1/32")}} {
		access.TrustedProxies = proxies
		s := monitored(t, []string{"billing"}, access)
		s.Want(s.Get("/change?name=billing"), 403, "X-User")
		s.Header["X-User"] = []string{"bob", "alice"}
		s.Want(s.Get("/change?name=billing"), 403, "X-User")
		s.Header.Set("X-User", "alice")
		_, apply := s.Plan("billing", "action=reset&mode=latest")
		s.Want(s.Do("POST", "/apply", apply), 200, "Done.", "By alice")
	}
	access.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	s := monitored(t, nil, access)
	s.Want(s.Get("/change?name=billing", "X-User: alice"), 403, "--trusted-proxy")

	access.Address, access.TrustedProxies = "0.0.0.0:0", nil
	if _, err := web.Listen(web.Options{Access: access}); err == nil || !strings.Contains(err.Error(), "--trusted-proxy") {
		t.Errorf("beyond loopback, got %v", err)
	}
}

func TestMistakesInTheProxyFlagsNameTheFlag(t *testing.T) {
	proxy, err := web.ParseProxy("::ffff:10.0.0.1")
	if err != nil || proxy.String() != "10.0.0.1/32" {
		t.Errorf("got %v, %v", proxy, err)
	}
	for flag, mistakes := range map[string][]web.Access{
		"--external-url":  {{ExternalURL: "/kafka-lag"}, {ExternalURL: "ops.example.com:80"}, {ExternalURL: "https://a:b@c"}, {ExternalURL: "https://c/?d"}},
		"--user-header":   {{UserHeader: "X-User: alice"}},
		"--trusted-proxy": {{TrustedProxies: []netip.Prefix{proxy}}},
	} {
		for _, access := range mistakes {
			if err := access.Check(); err == nil || !strings.HasPrefix(err.Error(), flag) {
				t.Errorf("%+v gave %v", access, err)
			}
		}
	}
}
