// Package connect turns the settings that people already have, for Kafka's
// Java tools or for kcat, into a working client, and says in one line why a
// connection failed. No error or warning holds a secret.
package connect

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
)

const (
	defaultPort         = "9092"
	defaultSetupTimeout = 10 * time.Second
)

// Sources are the places that settings come from. The caller chooses the cluster.
type Sources struct {
	Bootstrap string   // --bootstrap-server
	File      string   // --command-config
	Overrides []string // -X key=value
	// DefaultBootstrap yields to Bootstrap and Overrides, and wins over File.
	DefaultBootstrap string
	// NeedsBootstrap refuses sources with no address, in place of trying localhost.
	NeedsBootstrap bool
	// ClusterID, if set, refuses any other cluster.
	ClusterID string
	// Getenv is for credentials and paths. Nil means an empty environment.
	Getenv func(string) string
	// Warn, if set, hears what a Target finds doubtful in the settings, and what connecting does. It hears each once.
	Warn func(string)
}

// Settings say how to reach and log in to one cluster.
type Settings struct {
	config       *config
	seeds        []string
	clusterID    string
	setupTimeout time.Duration
	tls          *tlsFiles      // nil for plaintext
	login        sasl.Mechanism // nil for none
	attempts     attempts
	warn         func(string)
	warnedOfMix  sync.Once
}

// Load reads and checks the settings, and the files that they name. It does
// not touch the network.
func Load(src Sources) (*Settings, error) {
	c, err := readConfig(src)
	if err != nil {
		return nil, err
	}
	s := &Settings{config: c, clusterID: src.ClusterID, warn: src.Warn}
	if err := c.checkSupported(); err != nil {
		return nil, err
	}
	if s.seeds, err = parseAddresses(c.bootstrap(src)); err != nil {
		return nil, err
	}
	if s.setupTimeout, err = c.millis("socket.connection.setup.timeout.ms", defaultSetupTimeout); err != nil {
		return nil, err
	}
	if err := s.secure(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Settings) secure() (err error) {
	c := s.config
	protocol := strings.ToUpper(cmp.Or(c.get("security.protocol"), "PLAINTEXT"))
	if !slices.Contains([]string{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}, protocol) {
		return c.refuseValue("security.protocol", "use PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
	}
	if !strings.HasSuffix(protocol, "SSL") {
		c.warnUnused("ssl.", "security.protocol is "+protocol+", so the connection is not encrypted")
	} else if s.tls, err = c.tlsFiles(); err != nil {
		return err
	}
	if !strings.HasPrefix(protocol, "SASL") {
		c.warnUnused("sasl.", "security.protocol is "+protocol+", so there is no login")
		return nil
	}
	s.login, err = c.mechanism()
	return err
}

// Bootstrap returns the addresses that are tried first.
func (s *Settings) Bootstrap() []string { return slices.Clone(s.seeds) }

// Options returns the client options for addresses, TLS and login.
func (s *Settings) Options() []kgo.Opt {
	options := s.anonymousOptions()
	if s.login != nil {
		options = append(options, kgo.SASL(s.login))
	}
	codec, _ := s.Compression("") // Only a command that produces minds an unknown name.
	return append(options, kgo.ProducerBatchCompression(codec), kgo.WithHooks(connectHook{s}))
}

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// Compression returns the codec of this name, or else that of the settings. As in
// Kafka's producer, the default is none: some services refuse franz-go's snappy.
func (s *Settings) Compression(name string) (kgo.CompressionCodec, error) {
	javaCodec, _ := s.Get("compression.type")
	librdkafkaCodec, _ := s.Get("compression.codec")
	name = cmp.Or(name, javaCodec, librdkafkaCodec, "none")
	if codec, ok := codecs[strings.ToLower(name)]; ok {
		return codec, nil
	}
	return kgo.NoCompression(), fmt.Errorf("unknown compression %q: want none, gzip, snappy, lz4 or zstd", name)
}

func (s *Settings) anonymousOptions() []kgo.Opt {
	return []kgo.Opt{
		kgo.SeedBrokers(s.seeds...),
		kgo.ClientID(cmp.Or(s.config.get("client.id"), "tidemark")),
		kgo.Dialer(s.dial),
		kgo.DisableClientMetrics(),
	}
}

// Get returns a setting from -X, else from the file.
func (s *Settings) Get(key string) (string, bool) {
	setting, ok := s.config.settings[canonical(key)]
	return setting.value, ok
}

// Warnings returns what the user should know about settings that were accepted.
func (s *Settings) Warnings() []string { return slices.Clone(s.config.warnings) }

func (c *config) bootstrap(src Sources) string {
	setting := c.settings["bootstrap.servers"]
	if setting.overridden() {
		src.Bootstrap = cmp.Or(src.Bootstrap, setting.value)
	}
	list := cmp.Or(src.Bootstrap, src.DefaultBootstrap, setting.value)
	if list == "" && !src.NeedsBootstrap {
		return "localhost:" + defaultPort
	}
	return list
}

// SetsBootstrap reports whether any of these -X settings gives the cluster's address.
func SetsBootstrap(overrides []string) bool {
	c, err := readConfig(Sources{Overrides: overrides})
	return err == nil && c.get("bootstrap.servers") != ""
}

func parseAddresses(list string) ([]string, error) {
	if strings.ContainsAny(list, "@=") {
		return nil, errors.New("bootstrap servers must be host:port, with no credentials or other settings in them")
	}
	var addresses []string
	for _, field := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		address, ok := parseAddress(field)
		if !ok {
			return nil, fmt.Errorf("bootstrap server %q is not host:port", field)
		}
		if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	if len(addresses) == 0 {
		return nil, errors.New("the list of bootstrap servers is empty")
	}
	return addresses, nil
}

func parseAddress(field string) (address string, ok bool) {
	// Java and librdkafka both allow a listener's name in front.
	if _, rest, named := strings.Cut(field, "://"); named {
		field = strings.TrimSuffix(rest, "/")
	}
	host, port, err := net.SplitHostPort(field)
	if err != nil {
		host, port = strings.Trim(field, "[]"), defaultPort
		if strings.Contains(host, ":") && net.ParseIP(host) == nil {
			return "", false
		}
	}
	number, err := strconv.ParseUint(port, 10, 16)
	ok = err == nil && number > 0 && host != "" && !strings.ContainsAny(host, `"'/;#`)
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), ok
}
