package connect

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"example.com/tidemark/internal/kafkaconf/jaas"
)

const (
	registryPrefix = "schema.registry."
	// maxRegistryReply is far above the 1 MB that Confluent allows a schema.
	maxRegistryReply = 16 << 20
)

// Registry says how to reach a schema registry.
type Registry struct {
	URLs []string // to be tried in order; they hold no login
	// Client logs in, and follows no redirect.
	Client *http.Client
	// Redact removes the secrets from what a server has said.
	Redact func(string) string
}

// aboutRegistry matches the keys of Confluent's serializers, whose logins also go without the prefix.
func aboutRegistry(key string) bool {
	return strings.HasPrefix(key, registryPrefix) || strings.HasPrefix(key, "basic.auth.") || strings.HasPrefix(key, "bearer.auth.")
}

// RegistryURL returns the first that is set of flag, -X schema.registry.url, the cluster's
// schema_registry and the same property in its file. inFile is set for the last.
func (t *Target) RegistryURL(flag string) (address string, inFile bool) {
	var property setting
	if s, err := t.Settings(); err == nil {
		property = s.config.settings[registryPrefix+"url"]
	}
	if property.overridden() {
		return cmp.Or(flag, property.value), false
	}
	address = cmp.Or(flag, t.SchemaRegistry)
	return cmp.Or(address, property.value), address == "" && property.value != ""
}

// Registry returns the target's schema registry, or nil if it has none. It does not touch the network.
func (t *Target) Registry(flag string) (*Registry, error) {
	s, err := t.Settings()
	addresses, _ := t.RegistryURL(flag)
	if err != nil || addresses == "" {
		return nil, err
	}
	own := s.config.forRegistry()
	transport := registryTransport{}
	registry := &Registry{Redact: own.redact, Client: &http.Client{
		Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for _, address := range splitList(addresses) {
		u, err := url.Parse(address)
		if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, errors.New("the schema registry's URL must start with http:// or https://, and name a host")
		}
		if transport[u.Host], err = own.registryHost(u, s.config); err != nil {
			return nil, fmt.Errorf("the schema registry's settings: %w", err)
		}
		u.User = nil
		registry.URLs = append(registry.URLs, u.String())
	}
	for _, warning := range own.warnings {
		if t.Warn != nil {
			t.Warn("schema registry: " + warning)
		}
	}
	return registry, nil
}

// forRegistry returns the registry's settings without their prefix. Its TLS is separate from the brokers'.
func (c *config) forRegistry() *config {
	own := &config{dir: c.dir, getenv: c.getenv, settings: map[string]setting{}}
	for key, value := range c.settings {
		name, prefixed := strings.CutPrefix(key, registryPrefix)
		other, taken := own.settings[name]
		if aboutRegistry(key) && (!taken || value.overridden() && !other.overridden() || prefixed && value.overridden() == other.overridden()) {
			own.settings[name] = value
		}
	}
	return own
}

// registryHost is the way to one of a registry's URLs.
type registryHost struct {
	transport *http.Transport
	header    http.Header
	token     func(context.Context) (string, error) // nil unless the login is by OAuth
}

func (c *config) registryHost(u *url.URL, kafka *config) (*registryHost, error) {
	h := &registryHost{transport: &http.Transport{Proxy: http.ProxyFromEnvironment}, header: http.Header{}}
	if u.Scheme == "https" {
		base, err := c.tlsConfig()
		if err = cmp.Or(c.checkSupported(), err); err != nil {
			return nil, err
		}
		h.transport.TLSClientConfig = forHost(base, u.Hostname())
	}
	for key, header := range map[string]string{"bearer.auth.logical.cluster": "target-sr-cluster", "bearer.auth.identity.pool.id": "Confluent-Identity-Pool-Id"} {
		if value := c.get(key); value != "" {
			h.header.Set(header, value)
		}
	}
	login, err := c.registryUser(u, kafka)
	if err != nil {
		return nil, err
	}
	if login != "" {
		_, password, _ := strings.Cut(login, ":")
		c.secret(password)
		h.header.Set("Authorization", "Basic "+c.secret(base64.StdEncoding.EncodeToString([]byte(login))))
	}
	if h.token, err = c.registryToken(); err == nil && h.token != nil && login != "" {
		err = errors.New("both a password and a bearer token are set; keep one")
	}
	return h, err
}

// registryUser returns user:password, or nothing.
func (c *config) registryUser(u *url.URL, kafka *config) (string, error) {
	const source = "basic.auth.credentials.source"
	switch strings.ToUpper(c.get(source)) {
	case "", "URL", "USER_INFO":
	case "SASL_INHERIT":
		module, _ := jaas.Parse(kafka.get(jaasKey)) // Load has checked it, if it is in use.
		l := &login{config: kafka, options: maps.Clone(module.Options)}
		return l.credential("username", "sasl.username") + ":" + l.credential("password", "sasl.password"), l.err
	default:
		return "", c.refuseValue(source, "use URL, USER_INFO or SASL_INHERIT")
	}
	if u.User != nil {
		password, _ := u.User.Password()
		return u.User.Username() + ":" + password, nil
	}
	const key = "basic.auth.user.info"
	if c.get(key) != "" && !strings.Contains(c.get(key), ":") {
		return "", fmt.Errorf("%s must be user:password", c.name(key))
	}
	return c.get(key), nil
}

func (c *config) registryToken() (func(context.Context) (string, error), error) {
	const source = "bearer.auth.credentials.source"
	switch strings.ToUpper(c.get(source)) {
	case "", "STATIC_TOKEN":
		if token := c.secret(c.get("bearer.auth.token")); token != "" {
			return func(context.Context) (string, error) { return token, nil }, nil
		}
		return nil, nil
	case "OAUTHBEARER":
		l := &login{config: &config{dir: c.dir, getenv: c.getenv, settings: map[string]setting{}}}
		for theirs, ours := range map[string]string{"issuer.endpoint.url": "token.endpoint.url", "client.id": "client.id", "client.secret": "client.secret", "scope": "scope"} {
			if c.get("bearer.auth."+theirs) == "" && theirs != "scope" {
				return nil, fmt.Errorf("%s=OAUTHBEARER needs bearer.auth.%s", c.name(source), theirs)
			}
			l.settings["sasl.oauthbearer."+ours] = c.settings["bearer.auth."+theirs]
		}
		token := l.tokenSource()
		return token, l.err
	}
	return nil, c.refuseValue(source, "use STATIC_TOKEN or OAUTHBEARER")
}

// registryTransport holds the hosts of a registry's URLs.
type registryTransport map[string]*registryHost

func (t registryTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	h := t[req.URL.Host]
	if h == nil {
		return nil, fmt.Errorf("%s is not the schema registry", req.URL.Host)
	}
	req = req.Clone(req.Context())
	maps.Copy(req.Header, h.header)
	if h.token != nil {
		token, err := h.token(req.Context())
		if err != nil {
			return nil, fmt.Errorf("cannot get an OAuth token: %w", err)
		}
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := h.transport.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxRegistryReply)
	}
	return resp, err
}
