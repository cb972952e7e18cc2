package connect_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"example.com/tidemark/test/harness"
)

const (
	javaTrust = "ssl.truststore.location=@/trust.jks\nssl.truststore.password=store-secret"
	kcatTrust = "ssl.ca.location=@/ca.pem"
)

type login struct {
	listener string
	lines    []string
}

func on(listener string, lines ...string) login { return login{listener, lines} }

func inline(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(stores + "/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", `\n\`+"\n  ")
}

func wantOrdersListed(t *testing.T, commands ...harness.Command) {
	t.Helper()
	for _, command := range commands {
		if got := command.Output(t); !strings.Contains(got, "orders") {
			t.Errorf("%s did not list the topic:\n%s", command, got)
		}
	}
}

func TestJavaFilesServeBothTools(t *testing.T) {
	t.Parallel()
	scram := "sasl.jaas.config=" + scramModule + "\\\r\n  username='" + scramUser + "' \\\r\n  password=\"" + scramPassword + "\";\r"
	keyPasswords := "ssl.keystore.password=store-secret\nssl.key.password=key-secret"
	for name, l := range map[string]login{
		"TLS with JKS": on("TLS", "security.protocol=SSL", javaTrust),
		"TLS 1.2, no store password": on("TLS", "security.protocol=SSL", "ssl.truststore.location=@/trust.jks", "ssl.protocol=TLSv1.2",
			"ssl.endpoint.identification.algorithm="),
		"mutual TLS with JKS": on("MUTUAL", "security.protocol=SSL", javaTrust, "ssl.keystore.location=@/client.jks", keyPasswords),
		"mutual TLS with PKCS12": on("MUTUAL", "security.protocol=SSL", "ssl.truststore.location=@/trust.p12", "ssl.truststore.password=store-secret",
			"ssl.keystore.type=PKCS12", "ssl.keystore.location=@/client-key-password.p12", keyPasswords),
		"mutual TLS with inline PEM": on("MUTUAL", "security.protocol=SSL", "ssl.truststore.type=PEM", "ssl.keystore.type=PEM",
			"ssl.truststore.certificates="+inline(t, "ca.pem"), "ssl.keystore.certificate.chain="+inline(t, "client-chain.pem"),
			"ssl.keystore.key="+inline(t, "client-pbe-sha1-3des.key"), "ssl.key.password=key-secret"),
		"SCRAM-SHA-256 over TLS": on("LOGIN", "security.protocol=SASL_SSL", javaTrust, "sasl.mechanism=SCRAM-SHA-256", scram),
		"SCRAM-SHA-512":          on("CLEARLOGIN", "security.protocol = sasl_plaintext \r", "sasl.mechanism : SCRAM-SHA-512\r", scram),
		"OAUTHBEARER": on("LOGIN", "security.protocol=SASL_SSL", javaTrust, "sasl.mechanism=OAUTHBEARER",
			"sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler",
			"sasl.oauthbearer.token.endpoint.url="+issuer+"/token",
			"sasl.jaas.config="+oauthModule+`clientId="app" clientSecret="`+clientSecret+`" scope="kafka" extension_pool="p1";`),
		"PLAIN with punctuation": on("LOGIN", "security.protocol=SASL_SSL", javaTrust, "sasl.mechanism=PLAIN",
			"sasl.jaas.config="+plainModule+`username="svc,a=b" /* escaped twice */ password="p\\\\a\\"s's \\0431\u003b";`),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file := settingsFile(t, l.lines...)
			wantOrdersListed(t, listTopics(t, l.listener, file), javaListTopics(t, l.listener, file))
		})
	}
}

func javaListTopics(t *testing.T, listener, file string) harness.Command {
	t.Helper()
	return harness.KafkaTool(t, "topics", "--list", "--bootstrap-server", harness.SharedKafka(t).ListenerAddr(listener), "--command-config", file)
}

func TestKcatFilesServeBothTools(t *testing.T) {
	t.Parallel()
	for name, l := range map[string]login{
		"mutual TLS with PEM": on("MUTUAL", "security.protocol=ssl", kcatTrust, "ssl.certificate.location=@/client-chain.pem",
			"ssl.key.location=@/client-aes.key", "ssl.key.password=key-secret"),
		"mutual TLS with PKCS12": on("MUTUAL", "security.protocol=ssl", kcatTrust,
			"ssl.keystore.location=@/server.p12", "ssl.keystore.password=store-secret"),
		"PLAIN with punctuation": on("LOGIN", "security.protocol=sasl_ssl", kcatTrust, "sasl.mechanisms=PLAIN",
			"sasl.username="+plainUser, "sasl.password="+plainPassword+" \r"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kafka := harness.SharedKafka(t)
			file := settingsFile(t, l.lines...)
			wantOrdersListed(t, listTopics(t, l.listener, file), kafka.Kcat(t, "-F", file, "-b", kafka.ListenerAddr(l.listener), "-L", "-m", "30"))
		})
	}
}

// Debian's kcat has no OAuth, and its librdkafka is from before 2.6.1, whose
// SCRAM Kafka 4 refuses. A current librdkafka stands in for it.
func TestLibrdkafkaFilesServeBothTools(t *testing.T) {
	t.Parallel()
	const list = `import sys
from confluent_kafka.admin import AdminClient
settings = dict(line.rstrip().split("=", 1) for line in open(sys.argv[1]))
print(AdminClient(settings).list_topics(timeout=60).topics)`
	for _, l := range []login{
		on("CLEARLOGIN", "security.protocol=sasl_plaintext", "sasl.mechanisms=SCRAM-SHA-512", "sasl.username="+scramUser, "sasl.password="+scramPassword),
		on("LOGIN", "security.protocol=sasl_ssl", kcatTrust, "sasl.mechanisms=OAUTHBEARER", "sasl.oauthbearer.method=oidc",
			"sasl.oauthbearer.token.endpoint.url="+issuer+"/token", "sasl.oauthbearer.scope=kafka",
			"sasl.oauthbearer.client.id=app", "sasl.oauthbearer.client.secret="+clientSecret),
	} {
		file := settingsFile(t, append(l.lines, "bootstrap.servers="+harness.SharedKafka(t).ListenerAddr(l.listener))...)
		wantOrdersListed(t, harness.Tidemark(t, "topic", "list", "--command-config", file), harness.Python(t, "-c", list, file))
	}
}

func TestEachMistakeHasItsOwnMessage(t *testing.T) {
	t.Parallel()
	as := func(protocol, mechanism, password string) string {
		return fmt.Sprintf("security.protocol=%s\n%s\nsasl.mechanism=%s\nsasl.username=%s\nsasl.password=%s", protocol, kcatTrust, mechanism, scramUser, password)
	}
	for want, logins := range map[string][]login{
		"expects TLS":           {on("TLS"), on("LOGIN")},
		"did not answer in TLS": {on("PLAINTEXT", "security.protocol=SSL"), on("CLEARLOGIN", "security.protocol=SSL")},
		"unknown CA":            {on("TLS", "security.protocol=SSL", "ssl.ca.location=@/stranger.pem", "ssl.endpoint.identification.algorithm=")},
		"wants a client certificate; set": {
			on("MUTUAL", "security.protocol=SSL", kcatTrust), on("MUTUAL", "security.protocol=SSL", kcatTrust, "ssl.protocol=TLSv1.2"),
		},
		"lacks its intermediate":          {on("MUTUAL", "security.protocol=SSL", kcatTrust, "ssl.key.location=@/client.key", "ssl.certificate.location=@/client.pem")},
		"wants a login":                   {on("CLEARLOGIN"), on("LOGIN", "security.protocol=SSL", kcatTrust)},
		"expects no login":                {on("TLS", as("SASL_SSL", "PLAIN", scramPassword))},
		"refused the PLAIN login":         {on("LOGIN", as("SASL_SSL", "PLAIN", "wrong-secret"))},
		"refused the SCRAM-SHA-512 login": {on("LOGIN", as("SASL_SSL", "SCRAM-SHA-512", "wrong-secret"))},
		"it offers SCRAM-SHA-512":         {on("CLEARLOGIN", as("SASL_PLAINTEXT", "PLAIN", scramPassword), "ssl.ca.location=")},
		"refused the OAUTHBEARER login": {on("LOGIN", "security.protocol=SASL_SSL", kcatTrust, "sasl.mechanism=OAUTHBEARER",
			"sasl.oauthbearer.token.endpoint.url=file://"+harness.WriteFile(t, "token", "not.a.token"))},
	} {
		for _, l := range logins {
			got := listTopics(t, l.listener, settingsFile(t, l.lines...)).Run(t)
			if got.ExitCode != 1 || !strings.Contains(got.Stderr, want) || strings.Count(got.Stderr, "\n") != 1 || strings.Contains(got.Stderr, "-secret") {
				t.Errorf("%s with %q: want one line with %q, got %s", l.listener, l.lines, want, got)
			}
		}
	}
}
