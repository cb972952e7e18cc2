package container_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/tidemark/test/harness"
)

// startWith starts a broker that has one listener, of the given protocol, and one topic.
func startWith(t *testing.T, protocol string, variables ...string) (broker *harness.Process, address string) {
	address = harness.FreeAddr(t)
	broker = harness.Tidemark(t, "broker", "--data-dir", t.TempDir()).
		WithEnv("KAFKA_LISTENERS="+protocol+"://"+address, "KAFKA_CREATE_TOPICS=orders:1:1").WithEnv(variables...).Start(t)
	broker.AwaitOutput(t, "Data in")
	return broker, address
}

// wantIn checks whether kcat, with the properties, is let in.
func wantIn(t *testing.T, want bool, address string, properties ...string) {
	t.Helper()
	kcat := harness.Program("kcat", "-F", os.DevNull, "-b", address, "-L")
	for _, property := range properties {
		kcat = kcat.WithArgs("-X", property)
	}
	if !want {
		kcat = kcat.WithArgs("-m", "1")
	}
	if result := kcat.Run(t); strings.Contains(result.Stdout, `"orders"`) != want {
		t.Errorf("with %q: want in: %t, got %s", properties, want, result)
	}
}

func login(mechanism, user, password string) []string {
	return []string{"security.protocol=SASL_PLAINTEXT", "sasl.mechanism=" + mechanism, "sasl.username=" + user, "sasl.password=" + password}
}

func stores(t *testing.T) string {
	return filepath.Join(harness.Root(t), "internal", "kafkaconf", "keystore", "testdata")
}

func TestTLSFromTheSecretsDirectory(t *testing.T) {
	t.Parallel()
	const toRoot = "../../.." // from /etc/kafka/secrets, in which a test must not write
	password := toRoot + harness.WriteFile(t, "password", "store-secret\n")
	_, address := startWith(t, "SSL", "KAFKA_SSL_KEYSTORE_FILENAME="+toRoot+filepath.Join(stores(t), "server.p12"),
		"KAFKA_SSL_KEYSTORE_CREDENTIALS="+password, "KAFKA_SSL_KEY_CREDENTIALS="+password)
	wantIn(t, true, address, "security.protocol=SSL", "ssl.ca.location="+filepath.Join(stores(t), "ca.pem"))
}

func TestBitnamisCertificatesAskForTheClients(t *testing.T) {
	t.Parallel()
	mounted, from := t.TempDir(), stores(t)
	if err := os.Mkdir(filepath.Join(mounted, "certs"), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, source := range map[string]string{"kafka.keystore.pem": "client-chain.pem", "kafka.keystore.key": "client.key", "kafka.truststore.pem": "ca.pem"} {
		if err := os.Symlink(filepath.Join(from, source), filepath.Join(mounted, "certs", name)); err != nil {
			t.Fatal(err)
		}
	}
	_, address := startWith(t, "SSL", "KAFKA_TLS_TYPE=PEM", "KAFKA_MOUNTED_CONF_DIR="+mounted)
	anonymous := []string{"security.protocol=SSL", "enable.ssl.certificate.verification=false"} // the broker has a client's certificate here
	wantIn(t, false, address, anonymous...)
	wantIn(t, true, address, append(anonymous,
		"ssl.certificate.location="+filepath.Join(from, "client-chain.pem"), "ssl.key.location="+filepath.Join(from, "client.key"))...)
}

func TestUsersFromAJAASFile(t *testing.T) {
	t.Parallel()
	file := harness.WriteFile(t, "server_jaas.conf", `KafkaServer {
  org.apache.kafka.common.security.plain.PlainLoginModule required
  user_billing="one";
};`)
	_, address := startWith(t, "SASL_PLAINTEXT", "KAFKA_OPTS=-Djava.security.auth.login.config="+file)
	wantIn(t, true, address, login("PLAIN", "billing", "one")...)
	wantIn(t, false, address, login("PLAIN", "billing", "two")...)
}

func TestBitnamisUsers(t *testing.T) {
	t.Parallel()
	_, address := startWith(t, "SASL_PLAINTEXT", "KAFKA_CLIENT_USERS=billing,search", "KAFKA_CLIENT_PASSWORDS=one,two")
	wantIn(t, true, address, login("PLAIN", "billing", "one")...)
	wantIn(t, true, address, login("SCRAM-SHA-512", "search", "two")...)
	wantIn(t, false, address, login("PLAIN", "user", "bitnami")...)
}

func TestAnAuthorizerThatDeniesNothing(t *testing.T) {
	t.Parallel()
	broker, address := startWith(t, "PLAINTEXT",
		"KAFKA_AUTHORIZER_CLASS_NAME=kafka.security.authorizer.AclAuthorizer", "KAFKA_ALLOW_EVERYONE_IF_NO_ACL_FOUND=true")
	wantIn(t, true, address)
	if log := broker.Stop(t).Stderr; !strings.Contains(log, "no rule can deny anything") {
		t.Errorf("no notice in:\n%s", log)
	}
}

func TestAHostFromACommandIsRefused(t *testing.T) {
	t.Parallel()
	result := harness.Tidemark(t, "broker", "--data-dir", t.TempDir()).WithEnv("KAFKA_LISTENERS=PLAINTEXT://127.0.0.1:0",
		"HOSTNAME_COMMAND=uname -n", "KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://_{HOSTNAME_COMMAND}:9094").Run(t)
	if result.ExitCode == 0 || !strings.Contains(result.Stderr, "HOSTNAME_COMMAND, and the broker runs no commands") {
		t.Errorf("want a refusal, got %s", result)
	}
}
