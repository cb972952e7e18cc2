// Package connect_test checks that one settings file serves Tidemark and the
// tool that it was written for, against Apache Kafka's own listeners.
package connect_test

import (
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/tidemark/test/harness"
)

const (
	plainUser     = "svc,a=b"
	plainPassword = `p\a"s's #1;`
	scramUser     = "svc-orders"
	scramPassword = "scram-secret"
)

var stores, issuer string

func TestMain(m *testing.M) {
	var err error
	if stores, err = filepath.Abs("../../internal/kafkaconf/keystore/testdata"); err != nil {
		log.Fatal(err)
	}
	if issuer, err = startIssuer(); err != nil {
		log.Fatal(err)
	}
	// Kafka and its tools fetch only from URLs that the JVM was told to allow.
	os.Setenv("JAVA_TOOL_OPTIONS", "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls="+issuer+"/token,"+issuer+"/keys")
	harness.Main(m,
		harness.Topic("orders", 1),
		harness.Listener("TLS", "SSL"),
		harness.Listener("MUTUAL", "SSL"),
		harness.Listener("LOGIN", "SASL_SSL"),
		harness.Listener("CLEARLOGIN", "SASL_PLAINTEXT"),
		harness.SCRAMUser(scramUser, scramPassword),
		harness.Setting("ssl.keystore.location", stores+"/server.jks"),
		harness.Setting("ssl.keystore.password", "store-secret"),
		harness.Setting("ssl.truststore.location", stores+"/trust.jks"),
		harness.Setting("listener.name.mutual.ssl.client.auth", "required"),
		harness.Setting("sasl.enabled.mechanisms", "SCRAM-SHA-512"),
		harness.Setting("listener.name.login.sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER"),
		harness.Setting("listener.name.login.plain.sasl.jaas.config", plainModule+`"user_`+plainUser+`"=`+inJAAS(plainPassword)+";"),
		harness.Setting("listener.name.login.scram-sha-256.sasl.jaas.config", scramModule+";"),
		harness.Setting("listener.name.login.scram-sha-512.sasl.jaas.config", scramModule+";"),
		harness.Setting("listener.name.login.oauthbearer.sasl.jaas.config", oauthModule+`unsecuredLoginStringClaim_sub="broker";`),
		harness.Setting("listener.name.login.oauthbearer.sasl.server.callback.handler.class",
			"org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallbackHandler"),
		harness.Setting("sasl.oauthbearer.jwks.endpoint.url", issuer+"/keys"),
		harness.Setting("sasl.oauthbearer.expected.audience", "kafka"),
		harness.Setting("sasl.oauthbearer.expected.issuer", "test"),
		harness.Setting("listener.name.clearlogin.scram-sha-512.sasl.jaas.config", scramModule+";"),
	)
}

const (
	plainModule = "org.apache.kafka.common.security.plain.PlainLoginModule required "
	scramModule = "org.apache.kafka.common.security.scram.ScramLoginModule required "
	oauthModule = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
)

func inJAAS(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}

// settingsFile saves lines, in which @ stands for the directory of key stores.
func settingsFile(t *testing.T, lines ...string) string {
	t.Helper()
	return harness.WriteFile(t, "client.properties", strings.ReplaceAll(strings.Join(lines, "\n"), "@", stores)+"\n")
}

func listTopics(t *testing.T, listener, file string) harness.Command {
	t.Helper()
	return harness.Tidemark(t, "topic", "list", "-b", harness.SharedKafka(t).ListenerAddr(listener), "--command-config", file)
}
