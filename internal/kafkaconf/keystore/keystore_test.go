package keystore

import (
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type values map[string]string

func (v values) settings() Settings {
	return Settings{
		Get: func(key string) string { return v[key] },
		Resolve: func(path string) string {
			if filepath.IsAbs(path) {
				return path
			}
			return filepath.Join("testdata", path)
		},
	}
}

func fixture(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func save(t *testing.T, contents string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func store(name, keyPassword string) values {
	return values{"ssl.keystore.location": name, "ssl.keystore.password": "store-secret", "ssl.key.password": keyPassword}
}

func pemPair(key, password string) values {
	return values{"ssl.certificate.location": "client-chain.pem", "ssl.key.location": key, "ssl.key.password": password}
}

func TestACAThatIsMarkedAsRejectedIsNotTrusted(t *testing.T) {
	values := Settings{Get: func(key string) string { return map[string]string{"ssl.ca.location": "testdata/ca-rejected.pem"}[key] }}
	if _, err := values.Trusted(); err == nil || !strings.Contains(err.Error(), "no certificate was found") {
		t.Errorf("got %v", err)
	}
}

func TestEveryFormOfTheSameIdentity(t *testing.T) {
	inline := func(lineBreak string) values {
		return values{
			"ssl.keystore.key":               strings.ReplaceAll(fixture(t, "client-aes.key"), "\n", lineBreak),
			"ssl.keystore.certificate.chain": strings.ReplaceAll(fixture(t, "client-chain.pem"), "\n", lineBreak),
			"ssl.key.password":               "key-secret",
		}
	}
	for name, v := range map[string]values{
		"JKS, passwords beyond Latin-1":     {"ssl.keystore.location": "client-unicode.jks", "ssl.keystore.password": "密码-secret", "ssl.key.password": "ключ🔑-secret"},
		"JKS, key with its own password":    store("client.jks", "key-secret"),
		"PKCS12, key with its own password": store("client-key-password.p12", "key-secret"),
		"PKCS12 from keytool":               store("client-keytool.p12", ""),
		"PKCS12 from OpenSSL 3":             store("client-openssl.p12", "stale"),
		"PKCS12 from OpenSSL 1":             store("client-openssl-legacy.p12", ""),
		"PKCS12, unencrypted":               store("client-unencrypted.p12", ""),
		"PKCS12 with other entries":         store("everything.p12", ""),
		"one PEM file, out of order": store(save(t, "\ufeffBag Attributes\r\n"+
			fixture(t, "stranger.pem")+fixture(t, "intermediate.pem")+fixture(t, "client.key")+fixture(t, "client.pem")), ""),
		"PKCS #8":                pemPair("client.key", ""),
		"PKCS #1":                pemPair("client-pkcs1.key", "unneeded"),
		"PKCS #1, encrypted":     pemPair("client-pkcs1-des3.key", "key-secret"),
		"PKCS #8, AES":           pemPair("client-aes.key", "key-secret"),
		"PKCS #8, 3DES":          pemPair("client-des3.key", "key-secret"),
		"PKCS #8, PBE-SHA1-3DES": pemPair("client-pbe-sha1-3des.key", "key-secret"),
		"inline, CRLF":           inline("\r\n"),
		"inline, blanks":         inline(" "),
		"inline, joined":         inline(""),
		"inline, escapes":        inline(`\n`),
		"inline, librdkafka":     {"ssl.key.pem": fixture(t, "client.key"), "ssl.certificate.pem": fixture(t, "client-chain.pem")},
	} {
		t.Run(name, func(t *testing.T) {
			identities, err := v.settings().Identities()
			if err != nil || len(identities) == 0 {
				t.Fatalf("%d identities, %v", len(identities), err)
			}
			got := identities[0]
			if got.Leaf.Subject.CommonName != "client" || len(got.Certificate) < 2 {
				t.Fatalf("got %s with a chain of %d", got.Leaf.Subject, len(got.Certificate))
			}
			if issuer, err := x509.ParseCertificate(got.Certificate[1]); err != nil || got.Leaf.CheckSignatureFrom(issuer) != nil {
				t.Errorf("the leaf's issuer does not follow it: %v", err)
			}
		})
	}
}

func trustStore(name, password string) values {
	return values{"ssl.truststore.location": name, "ssl.truststore.password": password}
}

func TestEveryFormOfTheSameTrust(t *testing.T) {
	server, err := store("server.jks", "").settings().Identities()
	if err != nil {
		t.Fatal(err)
	}
	ca := fixture(t, "ca.pem")
	for name, v := range map[string]values{
		"JKS":                    trustStore("trust.jks", "store-secret"),
		"JKS, no password":       trustStore("trust.jks", ""),
		"JKS, umlaut":            trustStore("trust-umlaut.jks", "größe-secret"),
		"OpenSSL's trusted form": trustStore("ca-trusted.pem", ""),
		"JKS with a key":         trustStore("server.jks", "store-secret"),
		"PKCS12":                 trustStore("trust.p12", "store-secret"),
		"PKCS12, no password":    trustStore("trust-open.p12", "changeit"),
		"PKCS12 from OpenSSL":    trustStore("trust-openssl.p12", "store-secret"),
		"PKCS12 with keys":       trustStore("everything.p12", "store-secret"),
		"PEM with a key":         trustStore(save(t, fixture(t, "client-aes.key")+ca), ""),
		"PEM in UTF-16":          trustStore(save(t, "\xff\xfe"+strings.Join(strings.Split(ca, ""), "\x00")), ""),
		"DER":                    {"ssl.ca.location": "ca.der"},
		"a directory":            {"ssl.ca.location": filepath.Dir(save(t, ca))},
		"inline":                 {"ssl.truststore.certificates": fixture(t, "stranger.pem") + ca},
		"inline in librdkafka":   {"ssl.ca.pem": ca},
	} {
		pool, err := v.settings().Trusted()
		if err == nil {
			_, err = server[0].Leaf.Verify(x509.VerifyOptions{Roots: pool})
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestNothingConfiguredIsNoError(t *testing.T) {
	s := values{"ssl.ca.location": "probe", "ssl.keystore.location": "trust.jks"}.settings()
	if pool, err := s.Trusted(); pool != nil || err != nil {
		t.Errorf("Trusted() = %v, %v", pool, err)
	}
	if identities, err := s.Identities(); identities != nil || err != nil {
		t.Errorf("Identities() = %v, %v", identities, err)
	}
}

func TestErrorsNameTheSettingAndNoSecret(t *testing.T) {
	key := fixture(t, "client.key")
	for _, c := range []struct {
		values values
		want   string
	}{
		{trustStore("trust.jks", "wrong-secret"), "password is wrong or missing (ssl.truststore.password)"},
		{trustStore("trust.p12", ""), "password is wrong or missing (ssl.truststore.password)"},
		{trustStore("absent", ""), "ssl.truststore.location: open"},
		{trustStore("client.key", ""), "no certificate was found"},
		{trustStore(save(t, ""), ""), "not a complete PEM, JKS or PKCS12"},
		{trustStore(save(t, fixture(t, "trust.p12")[:300]), ""), "not a complete PEM, JKS or PKCS12"},
		{trustStore(save(t, fixture(t, "trust.jks")[:300]), ""), "damaged"},
		{trustStore(save(t, fixture(t, "client-chain.pem")[:1300]), ""), "cut short"},
		{values{"ssl.truststore.type": "PKCS11"}, "ssl.truststore.type: only"},
		{values{"ssl.keystore.location": "client-openssl.p12"}, "password is wrong or missing (ssl.keystore.password)"},
		{store("client.jks", ""), "(ssl.key.password) is wrong"},
		{store("client-key-password.p12", "wrong-secret"), "(ssl.key.password) is wrong"},
		{store("client.jceks", ""), "JCEKS is not supported"},
		{pemPair("client-aes.key", ""), "(ssl.key.password) is wrong"},
		{pemPair("client-pkcs1-des3.key", "wrong-secret"), "(ssl.key.password) is wrong"},
		{pemPair("client-pbe-sha1-3des.key", "wrong-secret"), "(ssl.key.password) is wrong"},
		{pemPair("client-scrypt.key", "key-secret"), "openssl pkcs8"},
		{pemPair("server.key", ""), "no certificate belongs to the private key"},
		{pemPair("", ""), "ssl.certificate.location: no private key"},
		{pemPair(key, ""), "ssl.key.location: it must be a path"},
		{values{"ssl.key.pem": key}, "no certificate was found"},
		{values{"ssl.key.pem": key[:100]}, "cut short"},
	} {
		_, err := c.values.settings().Trusted()
		if err == nil {
			_, err = c.values.settings().Identities()
		}
		if got := fmt.Sprint(err); !strings.Contains(got, c.want) || strings.Contains(got, "-secret") || strings.Contains(got, key[30:60]) {
			t.Errorf("error %q, want one with %q", got, c.want)
		}
	}
}

// FuzzDecode checks that no file crashes a reader, and that keys are read only
// when they are wanted.
func FuzzDecode(f *testing.F) {
	for _, name := range []string{"ca.der", "server.key", "client-aes.key", "client-pbe-sha1-3des.key", "server.jks", "server.p12", "trust-open.p12"} {
		f.Add([]byte(fixture(f, name)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if found, _ := decode(data, access{}); len(found.keys) > 0 {
			t.Error("a key was read from a trust store")
		}
		if found, err := decode(data, access{"store-secret", "key-secret", true}); err == nil {
			if identities, err := found.identities(); err == nil && len(identities) != len(found.keys) {
				t.Errorf("%d keys gave %d identities", len(found.keys), len(identities))
			}
		}
	})
}
