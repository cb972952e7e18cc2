package connect_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/tidemark/internal/connect"
)

func TestBootstrapPrecedence(t *testing.T) {
	env := map[string]string{"TIDEMARK_BOOTSTRAP_SERVER": "env:1", "TIDEMARK_COMMAND_CONFIG": save(t, "metadata.broker.list=env-file:1")}
	src := connect.Sources{
		Bootstrap: "flag:1", Overrides: []string{"bootstrap.servers=x:1"}, File: save(t, "bootstrap.servers=file:1"),
		DefaultBootstrap: "default:1", Getenv: func(name string) string { return env[name] }, // which chooses no cluster
	}
	for _, step := range []struct {
		want string
		drop func()
	}{
		{"flag:1", func() { src.Bootstrap = "" }},
		{"x:1", func() { src.Overrides = nil }},
		{"default:1", func() { src.DefaultBootstrap = "" }},
		{"file:1", func() { src.File = "" }},
		{"localhost:9092", func() {}},
	} {
		if got := must(connect.Load(src)).Bootstrap(); !slices.Equal(got, []string{step.want}) {
			t.Errorf("bootstrap %q, want %s", got, step.want)
		}
		step.drop()
	}
}

func TestAddresses(t *testing.T) {
	got := must(load(t, " a:1, b,SASL_SSL://c:3/ [::1]:4,::1,a:1,", "")).Bootstrap()
	if want := []string{"a:1", "b:9092", "c:3", "[::1]:4", "[::1]:9092"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, bad := range []string{"a:b", "a:70000", "a:0", ":1", "a:1:2", `"a:1"`, "a:1;b:2", "a/b", "svc:hunter2@a:1"} {
		_, err := load(t, bad, "")
		wantError(t, err, "host:port")
	}
	_, err := load(t, ",", "")
	wantError(t, err, "empty")
}

func TestOverridesBeatTheFile(t *testing.T) {
	s := must(load(t, "", "auto.offset.reset=latest\ngroup.id=g\nssl.crl.location=x", `auto.offset.reset=a=\b`, "ssl.crl.location="))
	for key, want := range map[string]string{"auto.offset.reset": `a=\b`, "group.id": "g", "absent": ""} {
		if got, ok := s.Get(key); got != want || ok != (want != "") {
			t.Errorf("Get(%q) = %q, %t", key, got, ok)
		}
	}
	_, err := load(t, "", "", "a=1", "hunter2")
	wantError(t, err, "-X number 2 is not of the form key=value")
}

func TestPathsBesideTheFile(t *testing.T) {
	file := save(t, "security.protocol=ssl\nssl.ca.location=beside.pem")
	src := connect.Sources{File: file}
	_, err := connect.Load(src)
	wantError(t, err, "ssl.ca.location: open beside.pem")
	if err := os.WriteFile(filepath.Join(filepath.Dir(file), "beside.pem"), []byte(fixture("ca.pem")), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := connect.Load(src); err != nil {
		t.Error(err)
	}
	_, err = connect.Load(connect.Sources{File: file + ".absent"})
	wantError(t, err, "cannot read the client settings: open "+file)
}

func TestUnsupportedSettingsAreRefusedByName(t *testing.T) {
	const working = "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.jaas.config=PlainLoginModule required username=svc password=hunter2;\n"
	for line, want := range map[string]string{
		"sasl.mechanism=GSSAPI":                     "login module PlainLoginModule is not supported with GSSAPI",
		"sasl.mechanism=":                           "not set, which means Kerberos",
		"sasl.mechanism=SCRAM-SHA-1":                "sasl.mechanism=SCRAM-SHA-1 is not supported",
		"sasl.mechanism=PLAIN\\\n password=hunter2": "sasl.mechanism has a value that is not supported",
		"sasl.mechanisms=SCRAM-SHA-256":             "sasl.mechanisms and sasl.mechanism disagree",
		"sasl.password=other-secret":                "sasl.password and sasl.jaas.config's password disagree",
		"sasl.jaas.config=":                         "PLAIN needs a user name and a password",
		"sasl.jaas.config=x required p='hunter2;":   "line 4: sasl.jaas.config: option 1: the value's closing quote",
		"sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true;": "Kerberos login module Krb5LoginModule",
		"sasl.jaas.config=com.example.Vault required;":                                           "login module Vault is not supported",
		"sasl.jaas.config=PlainLoginModule required username=a password=b otp=hunter2;":          "option otp is not supported",
		"sasl.client.callback.handler.class=com.example.Handler":                                 "sasl.client.callback.handler.class=com.example.Handler",
		"security.protocol=TLS":                       "security.protocol=TLS is not supported",
		"ssl.protocol=TLSv1.1":                        "ssl.protocol=TLSv1.1",
		"ssl.enabled.protocols=TLSv1,TLSv1.1":         "ssl.enabled.protocols=TLSv1,TLSv1.1",
		"ssl.cipher.suites=HIGH:!aNULL":               "ssl.cipher.suites",
		"ssl.provider=BCJSSE":                         "ssl.provider=BCJSSE",
		"ssl.keystore.type=PKCS11":                    "ssl.keystore.type",
		"ssl.endpoint.identification.algorithm=ldaps": "ssl.endpoint.identification.algorithm=ldaps",
		"enable.ssl.certificate.verification=maybe":   "true or false",
		"enable.sasl.oauthbearer.unsecure.jwt=true":   "enable.sasl.oauthbearer.unsecure.jwt=true",
		"socket.connection.setup.timeout.ms=5s":       "milliseconds",
	} {
		_, err := load(t, "", working+line)
		wantError(t, err, want)
	}
	for _, key := range []string{
		"ssl.crl.location", "ssl.engine.factory.class", "ssl.curves.list", "sasl.login.class", "security.providers", "config.providers",
		"sasl.oauthbearer.config", "sasl.oauthbearer.assertion.file", "ssl.truststore.locaton", "Security.Protocol", "sasl_plain_password",
	} {
		_, err := load(t, "", working+key+"=hunter2")
		wantError(t, err, "line 4: "+key+" is not a supported security setting")
		_, err = load(t, "", "", key+"=hunter2")
		wantError(t, err, "-X "+key+" is not")
	}
}

func TestWarnings(t *testing.T) {
	const login = "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.username=svc\nsasl.password=hunter2\n"
	for file, want := range map[string]string{
		"sasl.username=svc\nsasl.password=hunter2":          "security.protocol is PLAINTEXT, so there is no login; not used: sasl.password, sasl.username",
		"kafka:\n  password: hunter2":                       "does not look like a file of Kafka client properties",
		"ssl.ca.location=absent":                            "security.protocol is PLAINTEXT, so the connection is not encrypted; not used: ssl.ca.location",
		login + "enable.ssl.certificate.verification=false": "anyone on the network can pose as the broker",
		login + "ssl.protocol=TLS\nsasl.password=a\\\\b":    "a backslash in sasl.password is an escape",
		login + `sasl.kerberos.service.name=kafka
ssl.client.auth=required
ssl.keymanager.algorithm=SunX509
sasl.login.refresh.window.factor=0.8
schema.registry.ssl.truststore.location=absent
key.deserializer=x`: "",
	} {
		got := strings.Join(must(load(t, "", file)).Warnings(), "\n")
		if !strings.Contains(got, want) || (want == "") != (got == "") || strings.Contains(got, "hunter2") {
			t.Errorf("warnings %q, want %q", got, want)
		}
	}
}
