package connect

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"example.com/tidemark/internal/kafkaconf/keystore"
)

// tlsConfig leaves the check of the broker's certificate to VerifyConnection,
// which is given the host that was dialled as its ServerName.
func (c *config) tlsConfig() (*tls.Config, error) {
	stores := keystore.Settings{Get: c.get, Resolve: c.resolve}
	roots, err := stores.Trusted()
	if err != nil {
		return nil, err
	}
	identities, err := stores.Identities()
	if err != nil {
		return nil, err
	}
	v := verifier{roots: roots}
	if v.chain, err = c.flag("enable.ssl.certificate.verification", true); err != nil {
		return nil, err
	}
	if !v.chain {
		c.warnf("enable.ssl.certificate.verification is false, so anyone on the network can pose as the broker")
	}
	if v.host, err = c.checksHost(); err != nil {
		return nil, err
	}
	config := &tls.Config{Certificates: identities, InsecureSkipVerify: true}
	if config.MinVersion, config.MaxVersion, err = c.tlsVersions(); err != nil {
		return nil, err
	}
	if v.suites, err = c.limitSuites(config); err != nil {
		return nil, err
	}
	config.VerifyConnection = v.verify
	return config, nil
}

func (c *config) checksHost() (bool, error) {
	const key = "ssl.endpoint.identification.algorithm"
	setting, present := c.settings[key]
	switch value := strings.ToLower(setting.value); {
	case !present || value == "https":
		return true, nil
	case value == "" || value == "none":
		return false, nil
	}
	return false, c.refuseValue(key, "use https, or nothing at all to skip the check of the host name")
}

func (c *config) tlsVersions() (lowest, highest uint16, err error) {
	lowest, highest = tls.VersionTLS12, tls.VersionTLS13
	const advice = "use TLSv1.2 or TLSv1.3"
	if enabled := splitList(strings.ToUpper(c.get("ssl.enabled.protocols"))); len(enabled) > 0 {
		if !slices.Contains(enabled, "TLSV1.2") {
			lowest = tls.VersionTLS13
		}
		if !slices.Contains(enabled, "TLSV1.3") {
			highest = tls.VersionTLS12
		}
		if lowest > highest {
			return 0, 0, c.refuseValue("ssl.enabled.protocols", advice)
		}
	}
	switch strings.ToUpper(c.get("ssl.protocol")) {
	case "", "TLS", "SSL", "TLSV1.3":
	case "TLSV1.2":
		highest = max(lowest, tls.VersionTLS12)
	default:
		return 0, 0, c.refuseValue("ssl.protocol", advice)
	}
	return lowest, highest, nil
}

// limitSuites applies ssl.cipher.suites, and returns the suites that it allows.
func (c *config) limitSuites(config *tls.Config) (allowed []uint16, err error) {
	names := splitList(c.get("ssl.cipher.suites"))
	if len(names) == 0 {
		return nil, nil
	}
	var versions []uint16
	for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		if slices.Contains(names, suite.Name) {
			allowed, versions = append(allowed, suite.ID), append(versions, suite.SupportedVersions...)
		}
	}
	if len(allowed) > 0 {
		config.CipherSuites = allowed
		config.MinVersion = max(config.MinVersion, slices.Min(versions))
		config.MaxVersion = min(config.MaxVersion, slices.Max(versions))
	}
	if len(allowed) == 0 || config.MinVersion > config.MaxVersion {
		return nil, c.refuseValue("ssl.cipher.suites", "list suites of the enabled TLS versions by their standard names, such as TLS_AES_256_GCM_SHA384")
	}
	return allowed, nil
}

// verifier replaces Go's own check, which cannot skip the host name alone, and
// refuses certificates that Java and OpenSSL accept.
type verifier struct {
	roots       *x509.CertPool // nil for the system's
	chain, host bool
	suites      []uint16 // Go lets no one choose among those of TLS 1.3
}

func (v verifier) verify(state tls.ConnectionState) error {
	if v.suites != nil && !slices.Contains(v.suites, state.CipherSuite) {
		return fmt.Errorf("the server chose %s, which ssl.cipher.suites does not list", tls.CipherSuiteName(state.CipherSuite))
	}
	if !v.chain {
		return nil
	}
	leaf, options := state.PeerCertificates[0], x509.VerifyOptions{Roots: v.roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := leaf.Verify(options); err != nil || !v.host {
		return err
	}
	// Certificates made with keytool often name their host only as the common name.
	if len(leaf.DNSNames) == 0 && leaf.Subject.CommonName != "" {
		named := *leaf
		named.DNSNames = []string{leaf.Subject.CommonName}
		leaf = &named
	}
	return leaf.VerifyHostname(state.ServerName)
}

// forHost returns the configuration for a connection to one host.
func forHost(base *tls.Config, host string) *tls.Config {
	config := base.Clone()
	config.ServerName = host
	config.VerifyConnection = func(state tls.ConnectionState) error {
		state.ServerName = host // Go leaves it empty for an IP address
		return base.VerifyConnection(state)
	}
	return config
}
