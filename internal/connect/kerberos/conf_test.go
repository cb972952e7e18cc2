package kerberos

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Logins are tested in test/connect, with a real KDC and Apache Kafka.

func writeFiles(t *testing.T, files map[string]string) (dir string) {
	dir = t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(strings.ReplaceAll(content, "DIR", dir)), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestAConfigurationInPartsIsMergedAsByMIT(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"krb5.conf": "\ufeffincludedir DIR/parts\r\n[libdefaults]\r\n\tdefault_realm = LATE\r\n dns_canonicalize_hostname = fallback\r\n" +
			" default_ccache_name = KEYRING:persistent:%{uid}\r\n[realms]\r\nA =\r\n{\r\n auth_to_local_names = {\r\n kdc = user\r\n }\r\n kdc = two.invalid\r\n}\r\n",
		"parts/first":     "[libdefaults]\ndefault_realm = A\npermitted_enctypes = aes128-cts, aes256-cts\n[realms]\nA = {\n# kdc = old\nkdc = one.invalid:750\n}",
		"parts/first.bak": "[libdefaults]\nudp_preference_limit = 7",
	})
	l, err := New(Settings{ConfigFile: filepath.Join(dir, "absent") + string(os.PathListSeparator) + filepath.Join(dir, "krb5.conf"), UseCache: true, Principal: "app"})
	if err != nil {
		t.Fatal(err)
	}
	defaults := l.conf.LibDefaults
	if l.Principal != "app@A" || !slices.Equal(l.conf.Realms[0].KDC, []string{"one.invalid:750", "two.invalid:88"}) ||
		!slices.Equal(defaults.DefaultTktEnctypeIDs, []int32{17, 18}) || defaults.UDPPreferenceLimit == 7 {
		t.Errorf("got %s and %+v", l.Principal, l.conf)
	}
	if _, err := l.fromCache(); err == nil || !strings.Contains(err.Error(), "KEYRING:persistent:%{uid} is not a file") {
		t.Errorf("got %v", err)
	}
}

func TestAConfigurationThatCannotBeUsedIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		"include DIR/krb5.conf":                 "more than 100 files",
		"include DIR/absent":                    "absent: no such file",
		"[libdefaults]\ndns_lookup_kdc = maybe": "dns_lookup_kdc",
	} {
		path := filepath.Join(writeFiles(t, map[string]string{"krb5.conf": content}), "krb5.conf")
		if _, err := New(Settings{ConfigFile: path, UseCache: true}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", content, err, want)
		}
	}
}

func TestListsOfKeyTypesAreReadAsByMIT(t *testing.T) {
	for line, want := range map[string][]int32{
		"":                                       {18, 17, 20, 19, 23},
		"permitted_enctypes = DEFAULT -rc4":      {18, 17, 20, 19},
		"default_tkt_enctypes = aes -aes128-cts": {18, 20, 19},
		"default_tkt_enctypes = DEFAULT\npermitted_enctypes = aes128-cts": {18, 17, 20, 19, 23},
	} {
		l, err := New(Settings{ConfigFile: filepath.Join(writeFiles(t, map[string]string{"krb5.conf": "[libdefaults]\n" + line}), "krb5.conf"), UseCache: true})
		if err != nil {
			t.Fatal(err)
		}
		if got := l.conf.LibDefaults.DefaultTktEnctypeIDs; !slices.Equal(got, want) {
			t.Errorf("%q: got %v", line, got)
		}
	}
}
