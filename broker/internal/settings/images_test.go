package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
)

// container loads the variables, one a line, in a file system that holds the files.
func container(t *testing.T, variables string, files map[string]string) (b *Broker, root string, err error) {
	t.Helper()
	root = t.TempDir()
	for name, content := range files {
		file := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	b, err = Load(Sources{Environ: strings.Split(variables, "\n"), Root: root})
	return b, root, err
}

const (
	tlsListener  = "KAFKA_LISTENERS=SSL://:1\n"
	saslListener = "KAFKA_LISTENERS=SASL_PLAINTEXT://:1\n"
	withJAAS     = saslListener + "KAFKA_OPTS=-Xmx1G -Djava.security.auth.login.config=/etc/jaas.conf -Dx=y\n"
	module       = "org.apache.kafka.common.security.plain.PlainLoginModule required "
)

func jaasFileOf(content string) map[string]string { return map[string]string{"etc/jaas.conf": content} }

func TestTheImagesVariablesForTLS(t *testing.T) {
	for name, c := range map[string]struct {
		variables string
		files     map[string]string
		want      string
	}{
		"apache and confluent": {
			"KAFKA_SSL_KEYSTORE_FILENAME=k.jks\nKAFKA_SSL_KEYSTORE_CREDENTIALS=a\nKAFKA_SSL_KEY_CREDENTIALS=b\n" +
				"KAFKA_SSL_TRUSTSTORE_FILENAME=t.jks\nKAFKA_SSL_TRUSTSTORE_CREDENTIALS=c\nKAFKA_SSL_CLIENT_AUTH=requested",
			map[string]string{
				"etc/kafka/secrets/k.jks": "", "etc/kafka/secrets/t.jks": "",
				"etc/kafka/secrets/a": "one\n", "etc/kafka/secrets/b": "\ufefftwo\r\n", "etc/kafka/secrets/c": "three",
			},
			"client.auth=requested key.password=two keystore.location=/etc/kafka/secrets/k.jks keystore.password=one " +
				"truststore.location=/etc/kafka/secrets/t.jks truststore.password=three",
		},
		"Kafka's own setting comes first": {
			"KAFKA_SSL_KEYSTORE_FILENAME=absent\nKAFKA_SSL_KEYSTORE_LOCATION=/mine.p12", nil, "keystore.location=/mine.p12",
		},
		"bitnami asks for client certificates by default": {
			"KAFKA_CERTIFICATE_PASSWORD=pw",
			map[string]string{"opt/bitnami/kafka/config/certs/kafka.keystore.jks": "", "opt/bitnami/kafka/config/certs/kafka.truststore.jks": ""},
			"client.auth=required key.password=pw keystore.location=/opt/bitnami/kafka/config/certs/kafka.keystore.jks keystore.password=pw " +
				"truststore.location=/opt/bitnami/kafka/config/certs/kafka.truststore.jks truststore.password=pw",
		},
		"bitnami with PEM": {
			"KAFKA_TLS_TYPE=PEM\nKAFKA_TLS_CLIENT_AUTH=none\nKAFKA_TLS_TRUSTSTORE_FILE=/ca.pem",
			map[string]string{"bitnami/kafka/config/certs/kafka.keystore.pem": "", "bitnami/kafka/config/certs/kafka.keystore.key": "KEY"},
			"client.auth=none keystore.key=KEY keystore.location=/bitnami/kafka/config/certs/kafka.keystore.pem truststore.location=/ca.pem",
		},
		"bitnami for one listener": {
			"KAFKA_TLS_CLIENT_AUTH=none\nKAFKA_TLS_SSL_CLIENT_AUTH=required\nKAFKA_CFG_SSL_KEYSTORE_LOCATION=/k", nil, "client.auth=required keystore.location=/k",
		},
	} {
		b, root, err := container(t, tlsListener+c.variables, c.files)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var got []string
		for setting := range strings.FieldsSeq("client.auth key.password keystore.key keystore.location keystore.password truststore.location truststore.password") {
			if value, _ := b.Listeners[0].Get("ssl." + setting); value != "" {
				got = append(got, setting+"="+filepath.ToSlash(strings.TrimPrefix(value, root)))
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, strings.Join(got, " "), c.want)
		}
	}
}

func utf16File(text string) string {
	data := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func TestTheImagesVariablesForUsers(t *testing.T) {
	const file = `/* the broker's users; { */
KafkaClient { ` + module + `username="x" password="y" user_client="no"; };
KafkaServer {
    org.apache.kafka.common.security.scram.ScramLoginModule required username="admin" password="other"; // it's for peers
    ` + module + `
    user_shop="a;b}//c"
    user_audit='d"e';
};
inner.KafkaServer { ` + module + `user_peer="f"; };
`
	const fileUsers = `map[audit:d"e shop:a;b}//c]`
	const twoListeners = "KAFKA_LISTENERS=OUTER://:1,INNER://:2\nKAFKA_LISTENER_SECURITY_PROTOCOL_MAP=OUTER:SASL_PLAINTEXT,INNER:SASL_PLAINTEXT\n"
	for name, c := range map[string]struct {
		variables string
		files     map[string]string
		want      string
	}{
		"a JAAS file":          {withJAAS, jaasFileOf(file), fileUsers},
		"saved on Windows":     {withJAAS, jaasFileOf("\ufeff" + strings.ReplaceAll(file, "\n", "\r\n")), fileUsers},
		"saved by PowerShell":  {withJAAS, jaasFileOf(utf16File(file)), fileUsers},
		"in quotes":            {saslListener + `EXTRA_ARGS="-Djava.security.auth.login.config=/etc/jaas.conf"`, jaasFileOf(file), fileUsers},
		"mounted for bitnami":  {saslListener, map[string]string{"opt/bitnami/kafka/config/kafka_jaas.conf": file}, fileUsers},
		"a listener's section": {withJAAS + twoListeners, jaasFileOf(file), fileUsers + " map[peer:f]"},
		"a setting in its place": {
			withJAAS + "KAFKA_LISTENER_NAME_SASL__PLAINTEXT_PLAIN_SASL_JAAS_CONFIG=" + module + `user_own="g";`, nil, "map[own:g]",
		},
		"bitnami's lists":        {saslListener + "KAFKA_CLIENT_USERS=a, b;c\nKAFKA_CLIENT_PASSWORDS=1,2,3", nil, "map[a:1 b:2 c:3]"},
		"bitnami's old names":    {saslListener + "KAFKA_CLIENT_USER=a\nKAFKA_CLIENT_PASSWORD=1", nil, "map[a:1]"},
		"bitnami's secret files": {saslListener + "KAFKA_CLIENT_PASSWORDS_FILE=/run/pw", map[string]string{"run/pw": "1\n"}, "map[user:1]"},
		"bitnami's user for peers": {
			twoListeners + "KAFKA_CFG_INTER_BROKER_LISTENER_NAME=INNER\nKAFKA_INTER_BROKER_USER=peer\nKAFKA_INTER_BROKER_PASSWORD=2\nKAFKA_CLIENT_PASSWORDS=1",
			nil, "map[user:1] map[peer:2 user:1]",
		},
	} {
		b, _, err := container(t, c.variables, c.files)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var got []string
		for _, l := range b.Listeners {
			got = append(got, fmt.Sprint(l.Users))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestTheImagesVariablesForTopics(t *testing.T) {
	for separator, topics := range map[string]string{
		"": "a:2:1,b:1:1:compact,delete", `$'\n'`: "a:2:1\r\nb:1:1:compact,delete\n", " ": "a:2:1 b:1:1:compact,delete", ";": "a:2:1; b:1:1:compact,delete",
	} {
		b, err := Load(Sources{Environ: []string{"KAFKA_CREATE_TOPICS=" + topics, "KAFKA_CREATE_TOPICS_SEPARATOR=" + separator}})
		if err != nil {
			t.Fatalf("%q: %v", separator, err)
		}
		if got, want := fmt.Sprint(b.Topics, b.Notices), "[{a 2 1 map[]} {b 1 1 map[cleanup.policy:compact,delete]}] []"; got != want {
			t.Errorf("%q: got %s, want %s", separator, got, want)
		}
	}
}

func TestTheImagesVariablesForListeners(t *testing.T) {
	for variables, want := range map[string]string{
		"KAFKA_PORT=9094\nKAFKA_ADVERTISED_HOST_NAME=my_kafka-1.local":       "127.0.0.1:9094 as my_kafka-1.local:0",
		"KAFKA_PORT=tcp://10.0.0.1:9094":                                     "127.0.0.1:9092 as 127.0.0.1:0",
		"KAFKA_CFG_LISTENERS=PLAINTEXT://:1\nKAFKA_LISTENERS=PLAINTEXT://:2": ":1 as :0",
		"KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://[fd00::1]:5":                 "127.0.0.1:5 as [fd00::1]:5",
		"HOSTNAME_COMMAND=hostname\nKAFKA_ADVERTISED_HOST_NAME=kafka":        "127.0.0.1:9092 as kafka:0",
	} {
		b, _, err := container(t, variables, nil)
		if err != nil {
			t.Fatalf("%s: %v", variables, err)
		}
		if got := listeners(b); !strings.Contains(got, " "+want+" ") {
			t.Errorf("%s: got %s, want %s", variables, got, want)
		}
	}
}

func TestWhatHasNoEffectGetsANotice(t *testing.T) {
	b, _, err := container(t, "KAFKA_AUTHORIZER_CLASS_NAME=org.apache.kafka.metadata.authorizer.StandardAuthorizer\nKAFKA_ALLOW_EVERYONE_IF_NO_ACL_FOUND=True\n"+
		"KAFKA_SSL_KEYSTORE_FILENAME=absent\nKAFKA_CLIENT_PASSWORDS=secret\nRACK_COMMAND=true\nEDITOR_COMMAND=vi", nil)
	if err != nil {
		t.Fatal(err)
	}
	want := `Ignoring authorizer.class.name: the broker takes no ACLs, and allow.everyone.if.no.acl.found is true, so no rule can deny anything
Ignoring KAFKA_CLIENT_PASSWORDS, KAFKA_SSL_KEYSTORE_FILENAME, RACK_COMMAND: no listener or setting needs these variables`
	if got := strings.Join(b.Notices, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestWhatCannotBeHonouredIsRefusedByName(t *testing.T) {
	for _, c := range []struct{ variables, jaas, want string }{
		{"HOSTNAME_COMMAND=hostname", "", "HOSTNAME_COMMAND is not supported"},
		{"KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://_{HOSTNAME_COMMAND}:1", "", "advertised.listeners needs the output of HOSTNAME_COMMAND"},
		{"KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://kafka:_{PORT_COMMAND}", "", "needs the output of PORT_COMMAND"},
		{"BROKER_ID_COMMAND=echo 1", "", "BROKER_ID_COMMAND is not supported"},
		{"KAFKA_NODE_ID_COMMAND=echo 1", "", "KAFKA_NODE_ID_COMMAND is not supported"},
		{"CUSTOM_INIT_SCRIPT=secret", "", "CUSTOM_INIT_SCRIPT is not supported"},
		{"KAFKA_ADVERTISED_PROTOCOL_NAME=SSL", "", "advertised.protocol.name is not supported"},
		{"KAFKA_PROCESS_ROLES=controller", "", "process.roles is controller"},
		{"KAFKA_PORT=ninety", "", `port is "ninety"`},
		{"KAFKA_AUTHORIZER_CLASS_NAME=kafka.security.authorizer.AclAuthorizer", "", "authorizer.class.name is not supported"},
		{"KAFKA_AUTHORIZER_CLASS_NAME=org.example.OpaAuthorizer\nKAFKA_ALLOW_EVERYONE_IF_NO_ACL_FOUND=true", "", "authorizer.class.name is not supported"},
		{tlsListener + "KAFKA_SSL_KEYSTORE_FILENAME=absent", "", "KAFKA_SSL_KEYSTORE_FILENAME: stat "},
		{tlsListener + "KAFKA_SSL_KEY_CREDENTIALS=absent", "", "KAFKA_SSL_KEY_CREDENTIALS: open "},
		{tlsListener + "KAFKA_TLS_TYPE=DER", "", "KAFKA_TLS_TYPE"},
		{saslListener + "KAFKA_CLIENT_USERS=a,b\nKAFKA_CLIENT_PASSWORDS=secret", "", "has 1 for 2"},
		{saslListener + "KAFKA_CLIENT_USERS=a,a\nKAFKA_CLIENT_PASSWORDS=secret,secret2", "", `user "a" one password`},
		{saslListener + "KAFKA_CLIENT_PASSWORDS_FILE=/absent", "", "KAFKA_CLIENT_PASSWORDS_FILE: open "},
		{saslListener + "KAFKA_OPTS=-Djava.security.auth.login.config=/absent", "", "java.security.auth.login.config: open "},
		{withJAAS, `KafkaServer { ` + module + `user_a="secret" };`, "no brace or semicolon missing"},
		{withJAAS, `KafkaServer { ` + module + `user_a="secret";`, "no brace or semicolon missing"},
		{withJAAS, module + `user_a="secret";`, "no brace or semicolon missing"},
		{withJAAS, `KafkaServer { }; KafkaServer { };`, "the same name"},
		{withJAAS, `KafkaServer { ` + module + `user_a=“secret”; };`, "typographic quotes"},
		{withJAAS, `KafkaServer { ` + module + `user_a="${secret}"; };`, "from a Java property"},
	} {
		_, root, err := container(t, c.variables, jaasFileOf(c.jaas))
		got := strings.NewReplacer(root, "", secretsDir, "").Replace(fmt.Sprint(err))
		if !strings.Contains(got, c.want) || strings.Contains(got, "secret") {
			t.Errorf("%s %s: got %s, want %q and no secret", c.variables, c.jaas, got, c.want)
		}
	}
}

func TestOnlyAHostIsAdvertised(t *testing.T) {
	for _, host := range []string{"${DOCKER_HOST_IP}", "$(hostname)", "<your-ip>", "{{host}}", "my host", "kafka..local", "-kafka", "10.0.0.256", "1.2.3", "224.0.0.1", "*"} {
		for _, variable := range []string{"KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://%s:1", "KAFKA_LISTENERS=PLAINTEXT://%s:1", "KAFKA_ADVERTISED_HOST_NAME=%s", "KAFKA_HOST_NAME=%s"} {
			variable = fmt.Sprintf(variable, host)
			if _, err := Load(Sources{Environ: []string{variable}}); !strings.Contains(fmt.Sprint(err), fmt.Sprintf("%q, which is not a host", host)) {
				t.Errorf("%s: got %v", variable, err)
			}
		}
	}
}
