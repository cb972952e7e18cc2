package settings

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Listener is one address that clients connect to.
type Listener struct {
	Name string
	Bind Endpoint
	// Advertised is what clients are told. An empty host or port 0 stands for the one that the client reached.
	Advertised Endpoint
	TLS, SASL  bool
	Users      Users // of a SASL listener

	given map[string]string
}

// Endpoint is a host and a port.
type Endpoint struct {
	Host string
	Port int32
}

func (e Endpoint) String() string { return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port))) }

func (e Endpoint) isWildcard() bool { return e.Host == "" || net.ParseIP(e.Host).IsUnspecified() }

const (
	defaultHost = "127.0.0.1"
	defaultPort = 9092
	plaintext   = "PLAINTEXT"
)

// Get returns a TLS or SASL setting: the listener's own if it has one, else the broker's.
func (l Listener) Get(name string) (string, bool) {
	if value, ok := l.Own(name); ok {
		return value, true
	}
	value, ok := l.given[name]
	return value, ok
}

// Own returns the setting listener.name.<listener>.<name>.
func (l Listener) Own(name string) (string, bool) {
	// An environment variable spells '.', '_' and '-' alike, so compare them as equal.
	fold := strings.NewReplacer("_", ".", "-", ".")
	want := fold.Replace("listener.name." + l.Name + "." + name)
	for _, key := range sortedKeys(l.given) {
		if strings.EqualFold(fold.Replace(key), want) {
			return l.given[key], true
		}
	}
	return "", false
}

func parseListeners(given map[string]string, listen string) ([]Listener, error) {
	bound, err := parseNamed("listeners", given["listeners"])
	if err != nil {
		return nil, err
	}
	advertised, err := parseNamed("advertised.listeners", given["advertised.listeners"])
	if err != nil {
		return nil, err
	}
	controllers := SplitList(strings.ToUpper(given["controller.listener.names"]))
	isController := func(l Listener) bool { return slices.Contains(controllers, l.Name) }
	bound, advertised = slices.DeleteFunc(bound, isController), slices.DeleteFunc(advertised, isController)
	if len(bound) == 0 {
		port, err := parsePort(given, "port", defaultPort)
		if err != nil {
			return nil, err
		}
		bound = implied(advertised, Endpoint{cmp.Or(strings.TrimSpace(given["host.name"]), defaultHost), port})
	}
	if listen != "" {
		if len(bound) > 1 {
			return nil, errors.New("the settings name several listeners, so one address to listen on is ambiguous: leave it out")
		}
		if bound[0].Bind, err = parseEndpoint(listen); err != nil {
			return nil, fmt.Errorf("cannot listen on %q: %w", listen, err)
		}
	}
	for i := range bound {
		bound[i].given = given
		if err := errors.Join(bound[i].secure(), bound[i].advertiseDefault()); err != nil {
			return nil, err
		}
	}
	return bound, advertise(bound, advertised)
}

// implied returns a listener for each advertised one, or else Kafka's default.
func implied(advertised []Listener, fallback Endpoint) []Listener {
	if len(advertised) == 0 {
		return []Listener{{Name: plaintext, Bind: fallback}}
	}
	bound := slices.Clone(advertised)
	for i := range bound {
		bound[i].Bind.Host = fallback.Host
	}
	return bound
}

func (l *Listener) advertiseDefault() (err error) {
	named := strings.TrimSpace(l.given["advertised.host.name"])
	if l.Advertised.Host = strings.Trim(cmp.Or(named, l.Bind.Host), "[]"); l.Advertised.isWildcard() {
		l.Advertised.Host = ""
	} else if named != "" && !isHost(l.Advertised.Host) {
		return notAHost("advertised.host.name", named)
	} else if !isHost(l.Advertised.Host) {
		return notAHost("the address to listen on", l.Bind.Host)
	}
	l.Advertised.Port, err = parsePort(l.given, "advertised.port", 0)
	return err
}

func parsePort(given map[string]string, setting string, fallback int32) (int32, error) {
	if given[setting] == "" {
		return fallback, nil
	}
	port, err := strconv.ParseUint(strings.TrimSpace(given[setting]), 10, 16)
	if err != nil {
		return 0, fmt.Errorf("%s is %q, and must be a port number", setting, given[setting])
	}
	return int32(port), nil
}

var (
	// Docker's names for services and containers may hold underscores.
	hostName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\w([\w-]{0,61}\w)?\.)*\w([\w-]{0,61}\w)?\.?$`) })
	// A name cannot end in a number, so this is an IP address with a mistake in it.
	mistypedIP = regexp.MustCompile(`\.\d+\.?$`)
)

// isHost reports whether a client could connect to host.
func isHost(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		ip = ip.WithZone("").Unmap()
		return !ip.IsUnspecified() && !ip.IsMulticast()
	}
	return len(host) <= 253 && hostName().MatchString(host) && !mistypedIP.MatchString(host)
}

func notAHost(setting, host string) error {
	return fmt.Errorf("%s has %q, which is not a host's name or IP address", setting, host)
}

func advertise(bound, advertised []Listener) error {
	for _, a := range advertised {
		at := slices.IndexFunc(bound, func(l Listener) bool { return l.Name == a.Name })
		switch {
		case at < 0:
			return fmt.Errorf("advertised.listeners names %s, which listeners does not", a.Name)
		case a.Bind.Host != "" && !isHost(a.Bind.Host):
			return fmt.Errorf("advertised.listeners gives %s the address %s, to which no client can connect", a.Name, a.Bind)
		}
		bound[at].Advertised = a.Bind
	}
	return nil
}

func (l *Listener) secure() error {
	protocol := l.Name
	for _, pair := range SplitList(strings.ToUpper(l.given["listener.security.protocol.map"])) {
		name, mapped, ok := strings.Cut(pair, ":")
		if !ok {
			return fmt.Errorf("listener.security.protocol.map holds %q, which is not NAME:PROTOCOL", pair)
		}
		if strings.TrimSpace(name) == l.Name {
			protocol = strings.TrimSpace(mapped)
		}
	}
	if err := oneOf(protocol, plaintext, "SSL", "SASL_PLAINTEXT", "SASL_SSL"); err != nil {
		return fmt.Errorf("listener.security.protocol.map must give listener %s %w", l.Name, err)
	}
	l.TLS, l.SASL = strings.HasSuffix(protocol, "SSL"), strings.HasPrefix(protocol, "SASL")
	return nil
}

// parseNamed reads a list of NAME://host:port.
func parseNamed(setting, value string) ([]Listener, error) {
	var listeners []Listener
	for _, item := range SplitList(value) {
		name, address, ok := strings.Cut(item, "://")
		name = strings.ToUpper(name)
		endpoint, err := parseEndpoint(address)
		switch {
		case !ok || name == "" || err != nil:
			return nil, fmt.Errorf("%s holds %q, which is not NAME://host:port", setting, item)
		case endpoint.Host != "" && !endpoint.isWildcard() && !isHost(endpoint.Host):
			return nil, notAHost(setting, endpoint.Host)
		case slices.ContainsFunc(listeners, func(l Listener) bool { return l.Name == name }):
			return nil, fmt.Errorf("%s names %s twice", setting, name)
		}
		listeners = append(listeners, Listener{Name: name, Bind: endpoint})
	}
	return listeners, nil
}

func parseEndpoint(address string) (Endpoint, error) {
	host, port, splitErr := net.SplitHostPort(address)
	number, err := strconv.ParseUint(port, 10, 16)
	if splitErr != nil || err != nil {
		return Endpoint{}, errors.New("an address is host:port, such as 127.0.0.1:9092")
	}
	return Endpoint{host, int32(number)}, nil
}
