package connect_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const (
	scramModule = "sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required "
	plainModule = "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required "
	plainLogin  = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n"
)

func TestLoginFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		address := brokerAt(t, withUser(mechanism, "svc-orders", "to,p=2")...)
		java := "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=" + mechanism + "\n"
		for _, file := range []string{
			java + scramModule + `username="svc-orders" password="to,p=2";`,
			"security.protocol=sasl_plaintext\nsasl.mechanisms=" + mechanism + "\nsasl.username=svc-orders\nsasl.password=to,p=2\nsession.timeout.ms=6000\n",
			"\ufeff# ours\r\nsecurity.protocol = sasl_plaintext \r\n\r\nsasl.mechanism : " + strings.ToLower(mechanism) + "\r\n" +
				scramModule + "\\\r\n    username='svc-orders' \\\r\n    password='to,p=2';\r\nvalue.deserializer=x.Y\r\n",
			java + "sasl.mechanisms=" + mechanism + "\nsasl.username=svc-orders\n" + plainModule + `serviceName=kafka username=svc-orders password="to,p=2" user_a=b;`,
			"\xff\xfe" + strings.Join(strings.Split(java+"sasl.username=svc-orders\r\nsasl.password=to,p=2", ""), "\x00") + "\x00",
		} {
			wantConnected(t, address, file)
		}
		wantConnected(t, address, java+scramModule+`username="svc-orders" password="old";`, "sasl.password=to,p=2")
		wantConnected(t, address, java+"sasl.username=old\nsasl.password=old", scramModule+`username="svc-orders" password="to,p=2";`)
	}
}

func TestBackslashesFollowTheFilesDialect(t *testing.T) {
	t.Parallel()
	server := startLoginServer(t)
	for lines, want := range map[string]string{
		plainModule + `username="a" password="q\\"b\\\\n\u00e4 #;";`: `q"b\nä #;`,
		plainModule + `username="a" password="x\y\\ty";`:             "xy\ty",
		"sasl.password=q\\n\\u\\\\ #;\"\\\nsasl.username=a":          `q\n\u\\ #;"\`,
		"sasl.password=q\\\\n\n" + plainModule + "username=a;":       `q\n`,
	} {
		if _, got := server.login(t, plainLogin+lines); got != "\x00a\x00"+want {
			t.Errorf("%s\nsent %q, want the password %q", lines, got, want)
		}
	}
}

func TestAnyPasswordArrivesExactly(t *testing.T) {
	t.Parallel()
	server := startLoginServer(t)
	inJAAS, inProperties := strings.NewReplacer(`\`, `\\`, `"`, `\"`), strings.NewReplacer(`\`, `\\`)
	texts := rapid.StringMatching(`[!-~][ -~äß€😀\\"']{0,12}[!-~]`)
	for seed := range 50 {
		user, password := texts.Example(2*seed), texts.Example(2*seed+1)
		for _, lines := range []string{
			plainModule + inProperties.Replace(fmt.Sprintf(`username="%s" password="%s";`, inJAAS.Replace(user), inJAAS.Replace(password))),
			"sasl.username=" + user + "\nsasl.password=" + password,
		} {
			if _, got := server.login(t, plainLogin+lines); got != "\x00"+user+"\x00"+password {
				t.Errorf("%s\nsent %q", lines, got)
			}
		}
	}
}

func TestDelegationToken(t *testing.T) {
	t.Parallel()
	server := startLoginServer(t)
	server.refuseLogins()
	err := try(t, server.address, plainLogin+"sasl.mechanism=SCRAM-SHA-256\n"+scramModule+`username="id" password="hunter2" tokenauth="true";`)
	wantError(t, err, ",tokenauth=true")
}
