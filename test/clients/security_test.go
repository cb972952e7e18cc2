package clients

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/test/harness"
)

const (
	plainModule = "org.apache.kafka.common.security.plain.PlainLoginModule"
	scramModule = "org.apache.kafka.common.security.scram.ScramLoginModule"
)

// login is one way in. Each listener is named after its protocol.
type login struct {
	protocol, mechanism, password string
}

var logins = []login{
	{"SSL", "", ""},
	{"SASL_PLAINTEXT", "PLAIN", "secret"},
	{"SASL_PLAINTEXT", "SCRAM-SHA-256", "secret"},
	{"SASL_SSL", "SCRAM-SHA-512", "secret"},
	{"SASL_SSL", "PLAIN", "wrong"},
	{"SASL_PLAINTEXT", "SCRAM-SHA-256", "wrong"},
}

type secureClient struct {
	name       string
	driver     driver
	properties func(l login, certificateFile string) []string
}

var secureClients = []secureClient{
	{"java", java, javaLogin},
	{"librdkafka", librdkafka, librdkafkaLogin},
	{"kcat", kcat, librdkafkaLogin},
}

func javaLogin(l login, certificateFile string) []string {
	properties := []string{"security.protocol=" + l.protocol, "ssl.truststore.type=PEM", "ssl.truststore.location=" + certificateFile}
	if l.mechanism == "" {
		return properties
	}
	module := scramModule
	if l.mechanism == "PLAIN" {
		module = plainModule
	}
	return append(properties, "sasl.mechanism="+l.mechanism,
		fmt.Sprintf(`sasl.jaas.config=%s required username="alice" password=%q;`, module, l.password))
}

func librdkafkaLogin(l login, certificateFile string) []string {
	properties := []string{"security.protocol=" + l.protocol, "ssl.ca.location=" + certificateFile}
	if l.mechanism == "" {
		return properties
	}
	return append(properties, "sasl.mechanism="+l.mechanism, "sasl.username=alice", "sasl.password="+l.password)
}

func TestLoginAndTLS(t *testing.T) {
	t.Parallel()
	certificate, key := selfSigned(t)
	certificateFile := harness.WriteFile(t, "certificate.pem", certificate)
	options := secureListeners(harness.WriteFile(t, "keystore.pem", key+certificate))

	for kind, start := range map[harness.Kind]func(testing.TB, ...harness.Option) *harness.Cluster{
		harness.Kafka: harness.StartKafka, harness.Embedded: harness.StartEmbedded,
	} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			c := start(t, options...)
			for _, client := range secureClients {
				for _, l := range logins {
					t.Run(strings.TrimSpace(strings.Join([]string{client.name, l.protocol, l.mechanism, l.password}, " ")), func(t *testing.T) {
						tryLogin(t, c, client, l, certificateFile)
					})
				}
			}
		})
	}
}

func tryLogin(t *testing.T, c *harness.Cluster, client secureClient, l login, certificateFile string) {
	topic := harness.Name(t)
	c.CreateTopic(t, topic, 1)
	result := client.driver(t).WithArgs("produce", c.ListenerAddr(l.protocol), topic).
		WithArgs(client.properties(l, certificateFile)...).WithStdin("key:value\n").Run(t)
	stored := keyedLinesOf(readAll(t, c, topic))

	// librdkafka before 2.6.1 repeats its nonce in SCRAM's last message. Kafka 4
	// refuses that; the embedded broker allows it, as Kafka used to.
	refusedByKafka := c.Kind == harness.Kafka && client.name == "kcat" && strings.HasPrefix(l.mechanism, "SCRAM")
	if l.password == "wrong" || refusedByKafka {
		if result.ExitCode == 0 || !strings.Contains(result.Stderr, "Authentication failed") || len(stored) > 0 {
			t.Errorf("want a refused login and no records, got %q and %s", stored, result)
		}
		return
	}
	if result.ExitCode != 0 {
		t.Fatal(result)
	}
	equal(t, "the records", []string{"key:value"}, stored)
}

// secureListeners gives both brokers the same settings.
func secureListeners(keyStoreFile string) []harness.Option {
	options := []harness.Option{
		harness.Listener("SSL", "SSL"),
		harness.Setting("ssl.keystore.type", "PEM"),
		harness.Setting("ssl.keystore.location", keyStoreFile),
		harness.Setting("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512"),
		harness.SCRAMUser("alice", "secret"),
	}
	for _, name := range []string{"SASL_PLAINTEXT", "SASL_SSL"} {
		prefix := "listener.name." + strings.ToLower(name)
		options = append(options,
			harness.Listener(name, name),
			harness.Setting(prefix+".plain.sasl.jaas.config", plainModule+` required user_alice="secret";`),
			harness.Setting(prefix+".scram-sha-256.sasl.jaas.config", scramModule+" required;"),
			harness.Setting(prefix+".scram-sha-512.sasl.jaas.config", scramModule+" required;"))
	}
	return options
}

// selfSigned returns a certificate for 127.0.0.1 and its key, in PEM.
func selfSigned(t *testing.T) (certificate, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "test broker"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		DNSNames:    []string{"localhost"},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(24 * time.Hour),
	}
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateDER})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}
