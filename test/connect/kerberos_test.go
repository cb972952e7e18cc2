package connect_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"example.com/tidemark/internal/connect"
	"example.com/tidemark/test/harness"
)

const krb5Module = "sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required "

// kerberized is Apache Kafka with a listener for the principals of a realm.
type kerberized struct {
	*realm
	addr string
}

func TestKerberos(t *testing.T) {
	t.Parallel()
	k := kerberized{realm: startRealm(t)}
	kafka := harness.StartKafka(t, harness.Topic("orders", 1), harness.Listener("KERBEROS", "SASL_PLAINTEXT"),
		harness.JVMOption("-Djava.security.krb5.conf="+k.conf),
		harness.Setting("listener.name.kerberos.sasl.enabled.mechanisms", "GSSAPI"), harness.Setting("sasl.kerberos.service.name", "kafka"),
		harness.Setting("listener.name.kerberos.gssapi.sasl.jaas.config", strings.TrimPrefix(krb5Module, "sasl.jaas.config=")+
			`useKeyTab=true storeKey=true principal="kafka/localhost@TEST.INVALID" keyTab="`+k.add(t, "kafka/localhost", "")+`";`))
	k.addr = kafka.ListenerAddr("KERBEROS")
	t.Run("files", k.filesConnect)
	t.Run("failures", k.failuresNameTheirCause)
	t.Run("renewal", k.ticketsAreRenewed)
}

func (k kerberized) file(t *testing.T, lines string) string {
	return harness.WriteFile(t, "client.properties", "security.protocol=SASL_PLAINTEXT\nsasl.kerberos.service.name=kafka\n"+lines)
}

func (k kerberized) listTopics(t *testing.T, lines string) harness.Command {
	return harness.Tidemark(t, "topic", "list", "-b", k.addr, "--command-config", k.file(t, lines)).WithEnv(k.env...)
}

func (k kerberized) filesConnect(t *testing.T) {
	keytab := k.add(t, "alice", "+requires_preauth")
	k.run(t, "kinit", "-k", "-t", keytab, "alice")
	for _, lines := range []string{
		krb5Module + `useKeyTab=true storeKey=true keyTab="` + keytab + `" principal="alice@TEST.INVALID";`,
		"sasl.mechanism=GSSAPI\n" + krb5Module + `useTicketCache=true ticketCache="` + k.path("cache") + `";`,
	} {
		java := harness.KafkaTool(t, "topics", "--bootstrap-server", k.addr, "--list", "--command-config", k.file(t, lines))
		wantOrdersListed(t, k.listTopics(t, lines), java.WithEnv("JAVA_TOOL_OPTIONS=-Djava.security.krb5.conf="+k.conf))
	}
	jaasFile := "-Djava.security.auth.login.config=" + k.write(t, "jaas.conf", "KafkaClient {\n  "+strings.TrimPrefix(krb5Module, "sasl.jaas.config=")+
		"\n  useKeyTab=true // no kinit\n  keyTab=\""+keytab+"\"\n  principal=\"alice@TEST.INVALID\";\n};\n")
	wantOrdersListed(t, k.listTopics(t, "").WithEnv("KAFKA_OPTS="+jaasFile, "KRB5CCNAME="+k.path("absent")),
		harness.KafkaTool(t, "topics", "--bootstrap-server", k.addr, "--list", "--command-config", k.file(t, "")).
			WithEnv("JAVA_TOOL_OPTIONS="+jaasFile+" -Djava.security.krb5.conf="+k.conf))
	k.add(t, "svc/host.invalid", "+requires_preauth")
	for _, lines := range []string{
		"sasl.mechanisms=GSSAPI\nsasl.kerberos.principal=alice\nsasl.kerberos.keytab=" + keytab,
		"sasl.mechanisms=GSSAPI\nsasl.kerberos.min.time.before.relogin=0",
		"sasl.mechanisms=GSSAPI\nsasl.kerberos.min.time.before.relogin=0\nsasl.kerberos.keytab=/absent",
		krb5Module + `useTicketCache=true ticketCache="/absent" useKeyTab=true keyTab="` + keytab + `" principal=alice;`,
		"sasl.kerberos.keytab=" + k.rekey(t, "svc/host.invalid", "-e aes128-cts-hmac-sha256-128:normal"),
	} {
		wantOrdersListed(t, k.listTopics(t, lines))
	}
}

func (k kerberized) failuresNameTheirCause(t *testing.T) {
	stale := k.add(t, "bob", "+requires_preauth")
	keytab := k.rekey(t, "bob", "")
	whole, err := os.ReadFile(keytab)
	if err != nil {
		t.Fatal(err)
	}
	cut, with := k.write(t, "cut", string(whole[:30])), "sasl.kerberos.keytab="+keytab+"\n"
	noKDC := k.write(t, "down.conf", "[libdefaults]\nudp_preference_limit = 1\n[realms]\nTEST.INVALID = {\nkdc = "+harness.FreeAddr(t)+"\n}")
	for want, command := range map[string]harness.Command{
		"another key for bob@TEST.INVALID than the keytab": k.listTopics(t, "sasl.kerberos.keytab="+stale),
		"is for bob@TEST.INVALID; set the principal":       k.listTopics(t, with+"sasl.kerberos.principal=carol"),
		"does not know the service other/localhost":        k.listTopics(t, with+"sasl.kerberos.service.name=other"),
		"sasl.kerberos.principle is not a supported":       k.listTopics(t, with+"sasl.kerberos.principle=bob"),
		"is not a keytab, or is damaged":                   k.listTopics(t, "sasl.kerberos.keytab="+cut),
		"cannot reach a KDC":                               k.listTopics(t, with).WithEnv("KRB5_CONFIG=" + noKDC),
		"no such file or directory; run kinit":             k.listTopics(t, "").WithEnv("KRB5CCNAME=" + k.path("absent")),
		"it is damaged; run kinit":                         k.listTopics(t, "").WithEnv("KRB5CCNAME=" + k.write(t, "empty", "")),
		"KCM: is not a file; set KRB5CCNAME":               k.listTopics(t, "").WithEnv("KRB5CCNAME=KCM:"),
	} {
		if got := command.Run(t); got.ExitCode != 1 || !strings.Contains(got.Stderr, want) {
			t.Errorf("want %q, got %s", want, got)
		}
	}
}

// ticketsAreRenewed logs in three ways with tickets of a few seconds, and again once those have expired.
func (k kerberized) ticketsAreRenewed(t *testing.T) {
	keytab := k.add(t, "brief", "-maxlife 20s")
	login := func(cache, lines string) func() error {
		env := map[string]string{"KRB5_CONFIG": k.conf, "KRB5CCNAME": k.path(cache)}
		settings, err := connect.Load(connect.Sources{Bootstrap: k.addr, File: k.file(t, lines), Getenv: func(name string) string { return env[name] }})
		if err != nil {
			t.Fatal(err)
		}
		return func() error {
			client, err := settings.Connect(t.Context())
			if err == nil {
				client.Close()
			}
			return err
		}
	}
	fromKeytab, renewable, final := login("", "sasl.kerberos.keytab="+keytab), login("renewable", ""), login("final", "")
	k.run(t, "kinit", "-k", "-t", keytab, "-c", k.path("renewable"), "-r", "1h", "brief")
	err := errors.Join(fromKeytab(), renewable())
	k.run(t, "/usr/sbin/kadmin.local", "-q", "modprinc -maxlife 20s -maxrenewlife 0s brief")
	kinit := func() { k.run(t, "kinit", "-k", "-t", keytab, "-c", k.path("final"), "brief") }
	kinit()
	if err := errors.Join(err, final()); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "the last ticket to expire", func() error {
		if err := final(); err == nil || !strings.Contains(err.Error(), "expired at") {
			return errors.Join(errors.New("it has not"), err)
		}
		return nil
	})
	kinit()
	if err := errors.Join(fromKeytab(), renewable(), final()); err != nil {
		t.Error(err)
	}
}
