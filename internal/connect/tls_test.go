package connect_test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
)

const trustingCA = "security.protocol=SSL\nssl.ca.location=~/ca.pem\n"

// continued spreads a fixture over the lines of a properties file.
func continued(name string) string {
	return strings.ReplaceAll(strings.TrimSpace(fixture(name)), "\n", " \\\r\n  ") + "\n"
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	address := brokerAt(t, kfake.TLS(serverTLS(tls.RequireAndVerifyClientCert)))
	const passwords = "ssl.truststore.password=store-secret\nssl.keystore.password=store-secret\n"
	for _, file := range []string{
		passwords + "ssl.truststore.location=~/trust.jks\nssl.keystore.location=~/client.jks\nssl.key.password=key-secret",
		passwords + "ssl.truststore.location=~/trust.p12\nssl.keystore.location=~/client-keytool.p12\nssl.keystore.type=pkcs12",
		passwords + "ssl.truststore.location=~/everything.p12\nssl.keystore.location=~/everything.p12",
		"ssl.truststore.type=PEM\nssl.keystore.type=PEM\nssl.key.password=key-secret\nssl.truststore.certificates=" + continued("ca.pem") +
			"ssl.keystore.key=" + continued("client-pbe-sha1-3des.key") + "ssl.keystore.certificate.chain=" + continued("client-chain.pem"),
		"ssl.ca.location=~/ca.pem\nssl.certificate.location=~/client-chain.pem\nssl.key.location=~/client-aes.key\nssl.key.password=key-secret",
		"ssl.ca.pem=" + continued("ca.pem") + "ssl.keystore.location=~/client-openssl.p12\nssl.keystore.password=store-secret",
		"ssl.truststore.location=~/trust.jks\nssl.certificate.location=~/client-chain.pem\nssl.key.location=~/client.key",
	} {
		wantConnected(t, address, "security.protocol=ssl\n"+file)
	}
}

// brokerShowing starts a broker whose certificate is the test CA's, after change.
func brokerShowing(t *testing.T, change func(*x509.Certificate)) string {
	t.Helper()
	ca := must(tls.X509KeyPair([]byte(fixture("ca.pem")), []byte(fixture("ca.key"))))
	config := serverTLS(tls.NoClientCert)
	usual := config.Certificates[0].Leaf
	template := &x509.Certificate{NotBefore: usual.NotBefore, NotAfter: usual.NotAfter}
	change(template)
	config.Certificates[0].Certificate = [][]byte{must(x509.CreateCertificate(rand.Reader, template, ca.Leaf, usual.PublicKey, ca.PrivateKey))}
	return brokerAt(t, kfake.TLS(config))
}

func TestHostNameAndChainAreSeparateChecks(t *testing.T) {
	t.Parallel()
	address := brokerShowing(t, func(c *x509.Certificate) { c.DNSNames = []string{"elsewhere.test"} })
	wantError(t, try(t, address, trustingCA), "host names [elsewhere.test], not 127.0.0.1")
	wantError(t, try(t, address, trustingCA+"ssl.endpoint.identification.algorithm=HTTPS"), "elsewhere.test")
	for _, off := range []string{"ssl.endpoint.identification.algorithm=", "ssl.endpoint.identification.algorithm=none"} {
		wantConnected(t, address, trustingCA+off)
		wantError(t, try(t, address, trustingCA+off, "ssl.ca.location=~/stranger.pem"), "unknown CA (CN=ca)")
	}
	wantConnected(t, address, "security.protocol=ssl\nenable.ssl.certificate.verification=false")
}

func TestCommonNameCountsOnlyWithoutAlternativeNames(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		commonName   string
		alternatives []string
		want         string
	}{
		{"localhost", nil, ""},
		{"elsewhere.test", nil, "[elsewhere.test], not localhost"},
		{"localhost", []string{"elsewhere.test"}, "[elsewhere.test], not localhost"},
	} {
		address := brokerShowing(t, func(cert *x509.Certificate) {
			cert.Subject, cert.DNSNames = pkix.Name{CommonName: c.commonName}, c.alternatives
		})
		// The broker advertises its IP address, which fails only after the bootstrap has passed.
		if c.want == "" {
			c.want = "answers, but no address that the cluster advertises does"
		}
		wantError(t, try(t, strings.Replace(address, "127.0.0.1", "localhost", 1), trustingCA), c.want)
	}
}

func TestExpiredCertificate(t *testing.T) {
	t.Parallel()
	address := brokerShowing(t, func(c *x509.Certificate) { c.NotAfter = time.Date(2021, 2, 3, 0, 0, 0, 0, time.UTC) })
	wantError(t, try(t, address, trustingCA+"ssl.endpoint.identification.algorithm="), "to 2021-02-03T00:00:00Z")
}

func TestOutdatedTLSIsNamedWithACureThatWorks(t *testing.T) {
	t.Parallel()
	key := must(tls.X509KeyPair([]byte(fixture("client.pem")), []byte(fixture("client.key"))))
	ca := must(tls.X509KeyPair([]byte(fixture("ca.pem")), []byte(fixture("ca.key"))))
	showing := func(algorithm x509.SignatureAlgorithm, config *tls.Config) (address, certificate string) {
		template := &x509.Certificate{NotAfter: key.Leaf.NotAfter, IPAddresses: []net.IP{{127, 0, 0, 1}}, SignatureAlgorithm: algorithm}
		der := must(x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Leaf.PublicKey, ca.PrivateKey))
		config.Certificates = []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key.PrivateKey}}
		return brokerAt(t, kfake.TLS(config)), save(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	}
	address, own := showing(x509.ECDSAWithSHA1, &tls.Config{})
	wantError(t, try(t, address, trustingCA), "SHA-1 or MD5, which is no longer safe; have it reissued with SHA-256, or until then put the broker's own certificate")
	wantConnected(t, address, trustingCA, "ssl.ca.location="+own)

	const cure = "ssl.cipher.suites=TLS_RSA_WITH_AES_128_GCM_SHA256"
	address, _ = showing(0, &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256}})
	wantError(t, try(t, address, trustingCA), "only RSA key exchange, which has no forward secrecy; enable an ECDHE suite there, or allow it with "+cure)
	wantConnected(t, address, trustingCA+cure)

	address, _ = showing(0, &tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11})
	wantError(t, try(t, address, trustingCA), "it needs TLS 1.2 or 1.3")
}

func TestFilesThatAreRenewedOnDiskAreReadAgain(t *testing.T) {
	t.Parallel()
	address := brokerAt(t, kfake.TLS(serverTLS(tls.RequireAndVerifyClientCert)))
	ca, certificate, key := save(t, fixture("stranger.pem")), save(t, fixture("stranger.pem")), save(t, fixture("stranger.key"))
	settings := must(load(t, address, trustingCA, "ssl.ca.location="+ca, "ssl.certificate.location="+certificate, "ssl.key.location="+key))
	after := func(path, contents string) error {
		if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
			t.Fatal(err)
		}
		client, err := settings.Connect(t.Context())
		if err == nil {
			client.Close()
		}
		return err
	}
	wantError(t, after(ca, fixture("stranger.pem")), "unknown CA")
	wantError(t, after(ca, fixture("stranger.pem")+fixture("ca.pem")), "wants a client certificate")
	wantError(t, after(certificate, fixture("client-chain.pem")), "wants a client certificate")
	if err := errors.Join(after(key, fixture("client.key")), after(key, "half written")); err != nil {
		t.Error(err)
	}
}

func TestVersionsAndSuitesAreEnforced(t *testing.T) {
	t.Parallel()
	const suite12 = "ssl.cipher.suites=TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_DHE_RSA_WITH_AES_256_GCM_SHA384"
	for version, allowed := range map[uint16]map[string]bool{
		tls.VersionTLS12: {"ssl.protocol=TLSv1.3": true, "ssl.enabled.protocols=TLSv1.2, TLSv1.1,TLSv1": true, suite12: true, "ssl.enabled.protocols=TLSv1.3": false},
		tls.VersionTLS13: {"ssl.protocol=TLS": true, "ssl.protocol=TLSv1.2": false, suite12: false, "ssl.cipher.suites=TLS_AES_256_GCM_SHA384": false},
	} {
		config := serverTLS(tls.NoClientCert)
		config.MinVersion, config.MaxVersion = version, version
		address := brokerAt(t, kfake.TLS(config))
		for line, works := range allowed {
			if works {
				wantConnected(t, address, trustingCA+line)
			} else {
				wantError(t, try(t, address, trustingCA+line), "failed the TLS handshake")
			}
		}
	}
}

func TestClientCertificateProblems(t *testing.T) {
	t.Parallel()
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		config := serverTLS(tls.RequireAndVerifyClientCert)
		config.MaxVersion = version
		address := brokerAt(t, kfake.TLS(config))
		wantError(t, try(t, address, trustingCA), "wants a client certificate; set ssl.keystore.location")
		wantError(t, try(t, address, trustingCA+"ssl.certificate.location=~/client.pem\nssl.key.location=~/client.key"), "lacks its intermediate")

		config = config.Clone()
		config.Time = func() time.Time { return time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC) }
		wantError(t, try(t, brokerAt(t, kfake.TLS(config)), trustingCA+"ssl.certificate.location=~/client-chain.pem\nssl.key.location=~/client.key"),
			"refused our client certificate")
	}
}
