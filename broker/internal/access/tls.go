package access

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/tidemark/broker/internal/settings"
	"example.com/tidemark/internal/kafkaconf/keystore"
)

// NewTLS reads a TLS listener's settings.
func NewTLS(l settings.Listener) (*tls.Config, error) {
	get := func(name string) string {
		value, _ := l.Get(name)
		return value
	}
	stores := keystore.Settings{Get: get}
	identities, err := stores.Identities()
	if err != nil {
		return nil, err
	}
	if len(identities) == 0 {
		return nil, errors.New("TLS needs a private key and its certificate: set ssl.keystore.location")
	}
	cfg := &tls.Config{Certificates: identities}
	if cfg.MinVersion, cfg.MaxVersion, err = versions(settings.SplitList(get("ssl.enabled.protocols"))); err != nil {
		return nil, err
	}
	clientAuth := get("ssl.client.auth")
	if l.SASL {
		clientAuth, _ = l.Own("ssl.client.auth") // as in Kafka, the broker-wide setting is not for SASL listeners
	}
	switch strings.ToLower(clientAuth) {
	case "", "none":
		return cfg, nil
	case "requested":
		cfg.ClientAuth = tls.VerifyClientCertIfGiven
	case "required":
		cfg.ClientAuth = tls.RequireAndVerifyClientCert
	default:
		return nil, fmt.Errorf("ssl.client.auth is %q, and must be one of none, requested, required", clientAuth)
	}
	if cfg.ClientCAs, err = stores.Trusted(); err == nil && cfg.ClientCAs == nil {
		err = errors.New("ssl.client.auth needs the clients' certificate authority: set ssl.truststore.location")
	}
	return cfg, err
}

func versions(enabled []string) (lowest, highest uint16, err error) {
	has12, has13 := slices.Contains(enabled, "TLSv1.2"), slices.Contains(enabled, "TLSv1.3")
	switch {
	case len(enabled) == 0, has12 && has13:
		return tls.VersionTLS12, 0, nil
	case has12:
		return tls.VersionTLS12, tls.VersionTLS12, nil
	case has13:
		return tls.VersionTLS13, 0, nil
	}
	return 0, 0, errors.New("ssl.enabled.protocols must include TLSv1.2 or TLSv1.3")
}
